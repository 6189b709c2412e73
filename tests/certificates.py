"""A certificate authority for one test. Each certificate's key lies beside it, with the suffix .key."""

import subprocess

from programs import LOOPBACK, program

NEW_KEY = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
SETTINGS = f"""
[ca]
default_ca = issuing
[issuing]
certificate = ca.crt
private_key = ca.key
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
x509_extensions = extensions
[names]
commonName = supplied
[extensions]
subjectAltName = IP:{LOOPBACK}
authorityKeyIdentifier = keyid
"""


class Authority:
    def __init__(self, folder, extension="keyUsage=critical,keyCertSign"):
        self._folder = folder
        self.certificate = folder / "ca.crt"
        folder.mkdir()
        for name, text in {"ca.cnf": SETTINGS, "index": "", "serial": "01"}.items():
            (folder / name).write_text(text)
        usage = f"-addext {extension}" if extension else ""
        self.openssl(f"req -x509 {NEW_KEY} {usage} -subj /CN={folder.name} -keyout ca.key -out ca.crt")

    def issue(self, name, expired=False):
        """The certificate is good for 127.0.0.1 alone."""
        validity = "-startdate 20200101000000Z -enddate 20200102000000Z" if expired else "-days 2"
        self.openssl(f"req {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.csr")
        self.openssl(f"ca -batch -notext -config ca.cnf {validity} -in {name}.csr -out {name}.crt")
        return self._folder / f"{name}.crt"

    def issue_minimal(self, name, issuer="ca"):
        """Issue a certificate for 127.0.0.1 with no key identifiers, followed by its issuer's."""
        (self._folder / "minimal.cnf").write_text(
            "basicConstraints = CA:FALSE\nauthorityKeyIdentifier = none\nsubjectKeyIdentifier = none\n"
            f"subjectAltName = IP:{LOOPBACK}\n"
        )
        self.openssl(f"req {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.csr")
        signer = f"-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"
        self.openssl(f"x509 -req {signer} -extfile minimal.cnf -in {name}.csr -out {name}.crt")
        path = self._folder / f"{name}.crt"
        path.write_text(path.read_text() + (self._folder / f"{issuer}.crt").read_text())
        return path

    def openssl(self, arguments):
        command = [program("openssl"), *arguments.split()]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)
