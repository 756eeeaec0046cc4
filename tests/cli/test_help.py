"""A command's help lists the options that apply to it, and any other is refused by name."""

import inspect
import re
import shlex

import pytest

from hoplearn.cli.app import COMMANDS, build_app
from hoplearn.cli.environment import Problem
from hoplearn.cli.options import flags
from hoplearn.cli.parsing import parse
from hoplearn.cli.scopes import PROBLEMS
from hoplearn.cli.settings import as_option, parse_value
from hoplearn.envs import BUILT_IN
from hoplearn.envs.resolve import built_in_class
from hoplearn.tasks import TASKS


def options_in(screen):
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", screen, re.M)


@pytest.mark.parametrize(
    "words",
    [
        *COMMANDS,
        *(f"{verb} {task}" for verb in ("train", "predict", "evaluate") for task in TASKS),
        *(f"train agent {name}" for name in (*BUILT_IN, "log.csv", "CartPole-v1")),
        "tune text",
        "solve delivery",
    ],
)
def test_each_option_is_described_once_within_80_columns(cli, monkeypatch, words):
    monkeypatch.setenv("COLUMNS", "80")
    status, screen, _ = cli(*words.split(), "--help")
    listed = options_in(screen)
    assert (status, len(listed), "--json" in listed) == (0, len(set(listed)), True)
    assert max(map(len, screen.splitlines())) < 80
    assert not re.search(r"^  -\S+(,? \S+)*\n(?! {24})", screen, re.M)


def test_help_follows_the_environment_that_is_named_or_saved(cli):
    inventory = options_in(cli("train", "agent", "inventory", "--help").out)
    assert inventory[:2] == ["--data", "--holding-cost"]
    assert not {"--fee", "--depot", "--state", "--watch", "--directed"} & set(inventory)
    assert "--discount" not in options_in(cli("solve", "delivery", "--help").out)
    cli("train", "agent", "pricing", "--curve", "10:4,15:2", "--stock", 3, "--periods", 2, "-o", "a.hop")
    assert options_in(cli("predict", "a.hop", "--help").out)[:3] == ["--stock", "--periods", "--output"]
    assert "--position does not apply to pricing" in cli("predict", "a.hop", "--position", "long").err


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_environment_offers_the_options_that_its_class_takes(name):
    built_in = built_in_class(name)
    taken = {*inspect.signature(built_in).parameters, *built_in.reader_options}
    expected = {f"--{one.replace('_', '-')}" for one in taken} & set(flags(Problem))
    assert PROBLEMS[name].keys() & set(flags(Problem)) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train agent --steps 5 inventory --fee=1", "--fee does not apply to inventory."),
        ("train agent corridor --no-header", "--no-header does not apply to corridor."),
        ("train agent maze --sheet 2", "--sheet does not apply to a command that reads no data file."),
        ("train agent log.csv --directed", "--directed does not apply to a log."),
        ("train agent corridor --device cuda", "--device does not apply to QLearning"),
        ("solve delivery --tolerance 1", "--tolerance does not apply to delivery."),
        ("tune graphs folder --folds 3", "--folds does not apply to this command."),
        ("info karate --cluster here", "--cluster does not apply to this command."),
        ("embed karate --walk-length 3", "--walk-length does not apply to SpectralEmbedding."),
        ("train nodes --lables l.csv karate", "no option --lables. Did you mean --labels?"),
        ("train nodes karate more", "too many arguments: 'more'. See `hoplearn train nodes --help`."),
        ("train nodes", "GRAPH is required."),
        ("train nodes karate --epochs", "--epochs needs a value."),
    ],
)
def test_what_does_not_apply_is_refused_by_name(cli, words, message):
    status, out, err = cli(*words.split())
    assert (status, out, message in err) == (2, "", True), err


@pytest.mark.parametrize("words", ["train traffic f", "train agent log.csv", "solve inventory --data f"])
def test_the_time_of_a_table_is_not_that_of_a_graph(words):
    tokens = [*words.split(), "--time", "when"]
    command = parse(build_app(tokens), tokens)
    assert (getattr(command, "problem", command).time, command.reading.time) == ("when", None)


def test_an_option_for_new_data_needs_new_data(cli):
    cli("train", "embed", "karate", "-o", "e.hop")
    assert cli("evaluate", "e.hop", "-q").status == 0
    assert "--source applies to new data" in cli("evaluate", "e.hop", "--source", "a").err


def test_an_option_that_changes_nothing_is_accepted_but_not_listed(cli):
    assert "--seed" not in options_in(cli("info", "--help").out)
    assert cli("info", "karate", "--seed", 1).status == 0


@pytest.mark.parametrize("value", [[64, 64], None, True, 0.5, "two words"])
def test_the_best_settings_of_a_search_can_be_pasted_into_a_shell(value):
    option, setting = shlex.split(as_option("hidden", value))
    assert (option, parse_value(setting.removeprefix("hidden="))) == ("--set", value)
