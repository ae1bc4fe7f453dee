"""The files under deploy/grafana, and what holds for every dashboard."""

import ast
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from typer.testing import CliRunner

from aerosource.cli.grafana import app
from aerosource.errors import InputError

DEPLOYED = Path(__file__).parents[4] / "deploy" / "grafana"


def write(folder):
    CliRunner().invoke(app, ["write", "--out", str(folder)], catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def found_under(key, tree):
    if isinstance(tree, dict):
        yield from [tree[key]] if key in tree else []
        tree = list(tree.values())
    for branch in tree if isinstance(tree, list) else ():
        yield from found_under(key, branch)


def variables_of(board):
    return {variable["name"] for variable in board["templating"]["list"]}


def test_nothing_that_queries_goes_unchecked(boards):
    asking = [
        (name, each.get("title") or each["name"])
        for name, board in boards.items()
        for each in (*board["panels"], *board["templating"]["list"], *board["annotations"].get("list", []))
        if each.get("type") not in ("row", "datasource")
    ]
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    claims = map(ast.literal_eval, re.findall(r"^@checks(.*)", tests, re.MULTILINE))
    assert sorted(asking) == sorted({(board, name) for board, *names in claims for name in names})


def test_the_grafana_of_the_compose_file_has_a_map_without_a_watermark():
    image = yaml.safe_load((DEPLOYED.parent / "compose.yaml").read_text())["services"]["grafana"]["image"]
    version = tuple(map(int, image.partition(":")[2].split(".")))
    assert (12, 4, 11) <= version < (12, 5)  # the tests use the packages of 12.4


def test_the_deployed_dashboards_are_those_that_the_code_writes(tmp_path):
    write(tmp_path / "new")
    alike = contents(tmp_path / "new") == contents(DEPLOYED / "dashboards")
    assert alike, "run: aerosource grafana write --out deploy/grafana/dashboards"


def test_a_folder_that_cannot_be_made_is_the_users_to_mend(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write(tmp_path / "taken")


def test_provisioning_gives_the_data_source_that_the_dashboards_open_with(boards):
    def read(kind):
        return yaml.safe_load((DEPLOYED / "provisioning" / kind / "aerosource.yaml").read_text())

    (source,), (provider,) = read("datasources")["datasources"], read("dashboards")["providers"]
    assert provider["options"]["path"] == "/etc/grafana/dashboards"
    assert source["url"] == "$AEROSOURCE_INFLUXDB_URL"
    assert source["jsonData"]["dbName"] == "$AEROSOURCE_INFLUXDB_DATABASE"
    assert source["secureJsonData"] == {"httpHeaderValue1": "Token $AEROSOURCE_INFLUXDB_TOKEN"}
    for board in boards.values():
        choice = board["templating"]["list"][0]
        assert (choice["query"], choice["current"]["value"]) == (source["type"], source["uid"])


def test_every_query_goes_to_the_chosen_data_source(boards):
    for board in boards.values():
        assert {each["uid"] for each in found_under("datasource", board)} == {"${datasource}"}
        assert all("datasource" in panel for panel in board["panels"] if panel["type"] != "row")


def test_a_name_enters_a_query_only_escaped_and_anchored(boards):
    for board in boards.values():
        for query in found_under("query", board):
            rest = re.sub(r'"(\w+)" =~ /\^\$\{\1:regex\}\$/', "", query)
            assert set(re.findall(r"\$\{?(\w+)", rest)) <= {"timeFilter", "__interval", "__from", "__to"}, (
                query
            )


def test_each_dashboard_links_to_all_others_with_the_choices_that_both_have(boards):
    by_path = {f"/d/{board['uid']}": board for board in boards.values()}
    for path, board in by_path.items():
        links = [urlsplit(link["url"]) for link in board["links"]]
        assert {link.path for link in links} == by_path.keys() - {path}
        for link in links:
            shared = variables_of(board) & variables_of(by_path[link.path]) - {"source"}
            assert parse_qs(link.query) == {f"var-{name}": [f"${{{name}:percentencode}}"] for name in shared}


def test_panels_are_described_and_do_not_overlap(boards):
    for board in boards.values():
        cells = []
        for panel in board["panels"]:
            assert panel["type"] == "row" or panel["description"]
            x, y, width, height = (panel["gridPos"][key] for key in "xywh")
            assert x + width <= 24
            cells += [(x + i, y + j) for i in range(width) for j in range(height)]
        assert len(cells) == len(set(cells))
