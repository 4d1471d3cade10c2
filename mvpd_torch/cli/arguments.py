"""Every command's arguments. This imports nothing heavy, so `--help` is quick."""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from mvpd_torch import __version__
from mvpd_torch.config import Config

HYDRA_COMMANDS = ("train", "evaluate", "features")


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mvpd",
        description="Voice pathology detection from a sustained /a/. Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, **options: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False, **options)
        if name not in ("forget", "export", "serve"):
            added.add_argument("--channel", type=int, metavar="N", help="the microphone's channel, counted from 1")
            added.add_argument("--mapping", metavar="FILE", help="YAML that translates your columns and diagnoses")
        return added

    settings = {"formatter_class": argparse.RawDescriptionHelpFormatter, "epilog": _settings_help()}
    train = command("train", "train a model, and test it on speakers whom it has not learned", **settings)
    evaluate = command("evaluate", "cross-validate, check for confounds, and write a report", **settings)
    for hydra in (train, evaluate):
        hydra.add_argument("-m", "--multirun", action="store_true", help="run a job for each combination of values")
        hydra.add_argument("--data", metavar="PATH", help="a folder or manifest (default: synthetic demo voices)")
        hydra.add_argument("--out", metavar="DIR", type=_path, help="the run folder (default: a new one in outputs/)")
        hydra.add_argument("--resume", action="store_true", help="finish the interrupted sweep in --out")
    evaluate.add_argument("--external", metavar="PATH", help="test on this corpus, after training on all of --data")

    predict = command("predict", "score files, folders or the visits of a manifest")
    predict.add_argument("model", metavar="MODEL", type=_path, help="a model.safetensors, or its run folder")
    predict.add_argument("audio", metavar="AUDIO", nargs="*", help="recordings, or folders of them")
    predict.add_argument("--together", action="store_true", help="give one result: the recordings are of one visit")
    predict.add_argument("--data", metavar="MANIFEST", help="score each visit that this lists; it needs no diagnoses")
    predict.add_argument("--age", type=float, metavar="YEARS", help="the person's age, which the verdict may allow for")
    predict.add_argument("--sex", choices=("f", "m"), help="the person's sex, for the verdict and the usual ranges")
    predict.add_argument("--format", choices=("table", "csv", "json"), default="table", help="(default: table)")
    predict.add_argument("--report", metavar="DIR", type=_path, help="also write a page for each result")

    calibrate = command("calibrate", "test a model on your own visits, and write one that is calibrated for them")
    calibrate.add_argument("model", metavar="MODEL", type=_path, help="a model.safetensors, or its run folder")
    calibrate.add_argument("--data", metavar="PATH", required=True, help="a folder or manifest of diagnosed visits")
    calibrate.add_argument("--out", metavar="FILE", type=_path, required=True, help="the model file to write")

    inspect = command("inspect", "show what a corpus holds, and what is wrong with it")
    inspect.add_argument("data", metavar="PATH", help="a folder or manifest")
    inspect.add_argument("--task", metavar="COLUMN", help="count the speakers for a question of your own")
    inspect.add_argument("--manifest", metavar="FILE", type=_path, help="write the accepted recordings as a clean CSV")
    inspect.add_argument("--copy-to", metavar="DIR", type=_path, help="copy them to anonymous names, without tags")
    inspect.add_argument("--key", metavar="FILE", type=_path, help="the CSV that links those copies to your IDs")

    update = command("update", "teach a trained model new visits and corrected rows")
    forget = command("forget", "erase a person from a trained model and its run folder")
    for change in (update, forget):
        change.add_argument("run", metavar="RUN", type=_path, help="a run folder of train")
    update.add_argument("--data", metavar="PATH", help="a folder or manifest; what the run knows is skipped")
    update.add_argument("--refit", action="store_true", help="train afresh from the stored features")
    update.add_argument("--anyway", action="store_true", help="learn visits on which the model does clearly worse")
    update.add_argument("--dry-run", action="store_true", help="show the result, and change nothing")
    update.add_argument(
        "--readmit", metavar="ID", action="append", default=[], help="accept again someone who withdrew or declined"
    )
    forget.add_argument("--speaker", metavar="ID", required=True, action="append", help="the person who withdraws")
    forget.add_argument("--data", metavar="PATH", help="a manifest that lists them, if the run has not seen it")

    features = command("features", "write each recording's voice measures and features as a table for R or SPSS")
    features.add_argument("--data", metavar="PATH", required=True, help="a folder or manifest; it needs no diagnoses")
    features.add_argument("--out", metavar="FILE", type=_path, required=True, help="the CSV file to write")

    export = command("export", "write a vowel model as an ONNX file")
    export.add_argument("model", metavar="MODEL", type=_path, help="a model.safetensors, or its run folder")
    export.add_argument("--out", metavar="FILE", type=_path, required=True, help="the ONNX file to write")

    serve = command("serve", "open the clinic's web page, to record, score and teach")
    serve.add_argument(
        "folder", metavar="FOLDER", type=_path, nargs="?", help="for recordings (default: your data folder)"
    )
    serve.add_argument("--model", metavar="RUN", type=_path, help="the run folder to score with and to teach")
    serve.add_argument("--severity", metavar="RUN", type=_path, help="also show the number that this model estimates")
    serve.add_argument("--demo", action="store_true", help="score with a model of synthetic voices, to try the page")
    serve.add_argument("--port", metavar="N", type=int, default=8765, help="0 takes any free port (default: 8765)")
    serve.add_argument(
        "--host", metavar="NAME", default="127.0.0.1", help="to serve other computers; needs --cert and --key"
    )
    serve.add_argument("--cert", metavar="FILE", type=_path, help="a TLS certificate, in PEM form")
    serve.add_argument("--key", metavar="FILE", type=_path, help="that certificate's private key")

    for user in (predict, calibrate, update, features, serve):
        user.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto", help="auto uses a GPU if any")
    for user in (predict, calibrate, update, serve):
        user.add_argument("--encoder", metavar="NAME", help="folder or hub name of a Whisper model that moved")
    for user in (train, calibrate):
        user.add_argument("--text", metavar="WORDS", help="what the speakers read, for results to name")
    for user in (train, evaluate, predict, calibrate, inspect, update, features):
        user.add_argument("--audio", dest="audio_folder", metavar="DIR", help="where the manifest's files are")

    arguments, rest = parser.parse_known_args(argv)
    if arguments.command == "predict":  # argparse stops collecting recordings at the first option
        arguments.audio += [text for text in rest if not text.startswith("-")]
        rest = [text for text in rest if text.startswith("-")]
    if rest and arguments.command not in HYDRA_COMMANDS:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.overrides = rest
    return arguments


def data_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of `DataConfig` that were given as flags."""
    given = {"root": arguments.data, "mapping": arguments.mapping, "channel": arguments.channel}
    given |= {"audio": arguments.audio_folder, "text": getattr(arguments, "text", None)}
    return {key: value for key, value in given.items() if value is not None}


def _settings_help() -> str:
    defaults = (f"{key}={'null' if value is None else value}" for key, value in Config().flat().items())
    lines = textwrap.wrap("  ".join(text.replace(" ", "") for text in defaults), 100, break_long_words=False)
    return "\n  ".join(
        [
            "Settings follow as key=value, or as key=a,b,c with -m. Groups:",
            "experiment=paper|grid|paper_tasks  features=default|offline|mfcc|paper",
            "data=manifest|mvpd|svd|voiced  launcher=joblib|submitit_local|slurm\nDefaults:",
            *lines,
        ]
    )


def _path(text: str) -> Path:
    return Path(text).expanduser()
