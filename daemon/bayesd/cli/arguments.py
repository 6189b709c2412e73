"""Every command's arguments."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bayesd", description="Turns MQTT sensor streams into diagnoses.")
    parser.add_argument("--version", action="version", version=f"bayesd {version('bayesd')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, config: bool = True) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        subparser.set_defaults(module=name)
        if config:
            subparser.add_argument("config", type=Path, metavar="CONFIG", help="the site's TOML file")
        return subparser

    init = command("init", "write a working site to start from", config=False)
    init.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help="by default, the current one"
    )
    init.add_argument("--example", default="storm", metavar="NAME", help="the one to copy; by default, storm")

    command("run", "run the daemon until SIGTERM")
    command("check", "check a configuration and its model, or a model alone, and show which estimates matter")
    _add_model_commands(partial(command, config=False))
    _add_learning_commands(partial(command, config=False))

    read = command("read", "show how each sensor reads one message, or why it does not")
    read.add_argument("topic", metavar="TOPIC", help="the message's topic")
    read.add_argument("payload", metavar="PAYLOAD", help="the payload, or - for standard input")
    read.add_argument("--retained", action="store_true", help="take it for a retained message")
    read.add_argument("--now", metavar="TIME", help="take it to arrive at this time")

    test = command("test", "run scenarios in virtual time, and compare with what they expect")
    test.add_argument(
        "scenarios", type=Path, nargs="*", metavar="SCENARIO", help="by default, scenarios/*.toml by CONFIG"
    )

    replay = command("replay", "show what the daemon would have made of recorded messages or readings")
    replay.add_argument(
        "recording",
        metavar="RECORDING",
        help="what mosquitto_sub -F %%j printed, or a CSV of readings; - for standard input",
    )
    replay.add_argument("--until", metavar="TIME", help="stop at this time, before or after the last message")
    replay.add_argument("--model", type=Path, metavar="MODEL", help="try this in place of the site's own")
    replay.add_argument("--trace", action="store_true", help="also show readings, findings and probabilities")
    replay.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the most alarming assets")
    replay.add_argument("--asset", metavar="NAME", help="the asset to draw, and that of a CSV that has none")
    replay.add_argument("--dates", choices=["dmy", "mdy"], help="whether a CSV puts the day or month first")

    export = command("export", "print the messages in the daemon's journal as a recording for replay")
    export.add_argument(
        "--cases", action="store_true", help="print inspections and samples as a CSV for learn"
    )
    export.add_argument("--kind", default="", metavar="NAME", help="with --cases, the kind of asset")
    export.add_argument("--last", metavar="DURATION", help="only this much, such as 6h")
    export.add_argument(
        "--state", type=Path, metavar="FOLDER", help="the state folder, if not the configured one"
    )

    _add_operators_commands(partial(command, config=False))

    demo = command("demo", "play a storm over simulated sites, on an embedded broker", config=False)
    demo.add_argument("--stay", action="store_true", help="keep running afterwards")
    return parser


def _add_model_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    convert = command("convert", "write a model in another format")
    convert.add_argument("model", type=Path, metavar="MODEL", help="the file to read")
    convert.add_argument("out", type=Path, metavar="OUT", help="the file to write: .toml, .bif or .xdsl")
    convert.add_argument("--force", action="store_true", help="replace OUT if it exists")

    query = command("query", "ask a model a question")
    query.add_argument("model", type=Path, metavar="MODEL", help="a model file in any format")
    query.add_argument(
        "nodes", nargs="*", metavar="NODE", help="show its marginal; with no question, all are"
    )
    several = partial(query.add_argument, nargs="+", action="extend", default=[])
    several("--given", metavar="NODE=STATE", help="findings; a likelihood per state is NODE=0.2,0.9")
    several("--probability", metavar="NODE=STATE", help="the probability of all these states at once")
    query.add_argument("--within", metavar="DURATION", help="with --probability: now, or at any step so soon")
    query.add_argument("--mpe", action="store_true", help="the likeliest state of every node at once")
    several("--map", metavar="NODE", help="the likeliest states of these nodes at once")
    query.add_argument("--top", type=int, default=1, metavar="N", help="with --mpe or --map, the N likeliest")
    query.add_argument("--next", metavar="NODE", help="which observation would tell most about this node")
    several("--independent", metavar="NODE", help="whether these are independent of those after --of")
    several("--of", metavar="NODE", help="given the findings, and the nodes after --knowing")
    several("--knowing", metavar="NODE", help="nodes that count as known, in whatever state")
    query.add_argument("--draw", type=Path, metavar="FILE.svg", help="draw the network with its beliefs")
    query.add_argument("--memory", type=int, default=512, metavar="MIB", help="the budget; by default, 512")
    query.add_argument("--json", action="store_true", help="answer in JSON")


def _add_learning_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    learn = command(
        "learn", "fit a model's tables to a CSV of cases, or learn a site or what is normal from measurements"
    )
    learn.usage = (
        "%(prog)s MODEL DATA.csv --out MODEL [options]\n"
        "       %(prog)s DATA.csv --fault COLUMN --out FOLDER [options]\n"
        "       %(prog)s DATA.csv --predict COLUMN --from COLUMN ... --out FILE.json [--seed N] [--force]"
    )
    learn.add_argument("model", type=Path, metavar="MODEL", help="the model to start from, if there is one")
    learn.add_argument(
        "data", type=Path, nargs="?", metavar="DATA.csv", help="a row per case; an empty cell is unknown"
    )
    learn.add_argument("--out", type=Path, required=True, metavar="OUT", help="the file or folder to write")

    model = learn.add_argument_group("with a MODEL").add_argument
    model(
        "--prior-weight",
        type=float,
        metavar="N",
        help="count each row of MODEL's tables as N cases; by default, its saved counts or else 10",
    )
    model("--sweeps", type=int, metavar="N", help="the most for each MCMC chain; 0 for no MCMC")
    model("--correct", action="store_true", help="correct overconfidence about --fault, as a site always is")

    site = learn.add_argument_group("for a whole site")
    ratios = site.add_mutually_exclusive_group().add_argument
    ratios(
        "--ratios", nargs="+", metavar="COLUMN", help="try ratios of only these; by default, of all amounts"
    )
    ratios("--no-ratios", action="store_true", help="try no ratios or shares")
    link = partial(site.add_argument, nargs=2, action="append", default=[], metavar=("PARENT", "CHILD"))
    link("--require", help="a link that the model must have")
    link("--forbid", help="a link that it must not have")
    site.add_argument("--normal", nargs="+", default=[], metavar="STATE", help="those that need no alarm")
    site.add_argument("--topic", metavar="TOPIC", help="of the sensors; by default, sensors/{asset}")
    site.add_argument(
        "--memory", type=_at_least(1), metavar="MIB", help="the engine's budget; by default, 512"
    )

    normal = learn.add_argument_group("for normal behaviour, from healthy history").add_argument
    normal("--predict", metavar="COLUMN", help="the reading that is to be judged")
    normal("--from", dest="given", nargs="+", action="extend", metavar="COLUMN", help="what it depends on")

    report = _add_report_options(learn)
    report("--folds", type=_folds, metavar="N", help="of the cross-validation; by default 5, and 0 for none")
    report("--seed", type=_at_least(0), default=0, metavar="N", help="deals the cases into other folds")

    evaluate = command("evaluate", "score a site or a model on a CSV of cases")
    evaluate.add_argument("subject", type=Path, metavar="CONFIG|MODEL", help="a site's TOML file, or a model")
    evaluate.add_argument(
        "data", type=Path, metavar="DATA.csv", help="a column per sensor of a site, or per node of a model"
    )
    evaluate.add_argument(
        "--kind", default="", metavar="NAME", help="the kind of asset, if there are several"
    )
    evaluate.add_argument(
        "--cases", type=Path, metavar="FILE.csv", help="write each row's findings, for learn"
    )
    _add_report_options(evaluate)


def _add_report_options(parser: argparse.ArgumentParser) -> Callable[..., object]:
    parser.add_argument("--force", action="store_true", help="replace files that exist")
    add = parser.add_argument_group("the report").add_argument
    add("--fault", metavar="COLUMN", help="the column, or the node, that is to be told from the others")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="tell it without these")
    add("--json", action="store_true", help="print the report as JSON")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the calibration chart")
    add("--predictions", type=Path, metavar="FILE.csv", help="write each row's probabilities; - prints them")
    return add


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"expected a whole number, {least} or more")
        return int(text)

    return whole_number


def _folds(text: str) -> int:
    return 0 if text == "0" else _at_least(2)(text)


def _add_operators_commands(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    def remote(name: str, purpose: str, *subjects: str) -> argparse.ArgumentParser:
        subparser = command(name, purpose)
        subparser.add_argument(
            "daemon", metavar="CONFIG", help="the running daemon's TOML file, or its HOST:PORT"
        )
        for subject in subjects:
            subparser.add_argument(subject, metavar=subject.upper())
        return subparser

    watch = remote("watch", "show the fleet as a live table, worst first")
    watch.add_argument(
        "--find", default="", metavar="TEXT", help="only assets with this in their name or a label"
    )
    watch.add_argument(
        "--once", action="store_true", help="print the whole table and stop, as off a terminal"
    )

    explain = remote("explain", "show an asset's alarms with their reasons, and its sensors", "asset")
    explain.add_argument("--json", action="store_true", help="print all that the page shows")

    for name, purpose, subjects in (
        ("ack", "acknowledge an active alarm", ["alarm"]),
        ("shelve", "keep an alarm from calling for attention, for a time", ["alarm"]),
        ("unshelve", "end a shelf early", ["alarm"]),
        ("close", "close a degraded or silent alarm whose sensors are gone for good", ["alarm"]),
        ("enter", "enter a finding by hand, for a time", ["node", "state"]),
        ("inspected", "record what an inspection found, for learn", []),
        ("withdraw", "take back a finding that was entered by hand", ["node"]),
    ):
        order = remote(name, purpose, "asset", *subjects)
        order.set_defaults(module="operate")
        if name in ("shelve", "enter"):
            order.add_argument(
                "--for", required=True, metavar="DURATION", help="how long it lasts, such as 8h"
            )
        if name == "inspected":
            order.add_argument(
                "found", nargs="+", metavar="NODE=STATE", help="what the crew found, good or bad"
            )
        order.add_argument("--note", metavar="TEXT", help="why, for the record")
        order.add_argument("--by", metavar="NAME", help="who; by default, your user name")
