"""HTTP status lines are not numbers, and quantities with the same digits are."""

from http import HTTPStatus

import pytest

from bayesd.notation.values import fold, parse_number

STATUS_LINES = {
    "python": [f"{status.value} {status.phrase}" for status in HTTPStatus],
    "rfc 2616 and 7231": [
        "408 Request Time-out",
        "413 Request Entity Too Large",
        "413 Payload Too Large",
        "414 Request-URI Too Long",
        "416 Requested Range Not Satisfiable",
        "422 Unprocessable Entity",
    ],
    "nginx": [
        "302 Moved Temporarily",
        "405 Not Allowed",
        "495 SSL Certificate Error",
        "499 Client Closed Request",
        "503 Service Temporarily Unavailable",
        "504 Gateway Time-out",
    ],
    "apache": ["401 Authorization Required", "502 Proxy Error", "509 Bandwidth Limit Exceeded"],
    "cloudflare": [
        "520 Unknown Error",
        "521 Web Server Is Down",
        "522 Connection timed out",
        "522 Origin Connection Time-out",
        "523 Origin Is Unreachable",
        "524 A Timeout Occurred",
        "525 SSL Handshake Failed",
        "526 Invalid SSL Certificate",
        "527 Railgun Error",
    ],
    "iis": ["403.14 Forbidden", "404.0 Not Found", "502.3 Bad Gateway", "440 Login Time-out"],
    "other servers and clients": [
        "503 Backend fetch failed",
        "503 first byte timeout",
        "503 no healthy upstream",
        "500 Server Error",
        "500 INTERNAL_SERVER_ERROR",
        "502. That's an error.",
        "504  GATEWAY  TIMEOUT\r\n",
        "504 Gateway Time-out (nginx)",
    ],
    "with a prefix or separator": [
        "HTTP/1.1 503 Service Unavailable",
        "HTTP/2 504",
        "HTTP Error 503: Service Unavailable",
        "503 - Service Unavailable",
        "503: Service Unavailable",
    ],
}


@pytest.mark.parametrize("source", STATUS_LINES)
def test_an_http_status_line_is_not_a_number(source):
    assert [line for line in STATUS_LINES[source] if parse_number(fold(line)) is not None] == []


@pytest.mark.parametrize(
    "text",
    [
        "503",
        "504 V",
        "500 Watts",
        "404 kWh",
        "503 volts ac",
        "500 A",
        "404.5 nm",
        "450 parts per million",
        "500 requests",
        "404 errors",
        "500 ms timeout",
        "100 OK",
        "230 no load",
        "5030 error",
    ],
)
def test_a_quantity_with_the_digits_of_a_status_code_is_a_number(text):
    assert parse_number(fold(text)) == float(text.split()[0])
