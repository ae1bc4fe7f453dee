"""What is neither a file nor a URL is refused, makes no file, and never shows its password."""

import traceback
from pathlib import Path

import pytest
from sqlalchemy import make_url

import aerosource
from aerosource import InputError
from aerosource.analysis.recipe import load_recipe
from aerosource.store.location import store_location
from support.commands import command

SECRET = "sesame"
KEYWORDS = f"host=127.0.0.1 user=me password={SECRET}"
ONE_SLASH = f"postgresql:/me:{SECRET}@127.0.0.1/air"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KEYWORDS, "keywords"),
        ("dbname=air", "keywords"),
        (f"Server=db;Database=air;Pwd={SECRET}.db", "keywords"),
        (f"/srv/air/{KEYWORDS}", "keywords"),
        (ONE_SLASH, "two slashes"),
        (f"/srv/air/{ONE_SLASH}", "two slashes"),
        (f"postgres:me:{SECRET}@db/air", "two slashes"),
        (f"postgresql//me:{SECRET}@db/air", "two slashes"),
        (f" postgresql://me:{SECRET}@db/air", "must begin with"),
        (f'"postgresql://me:{SECRET}@db/air"', "must begin with"),
        (f"jdbc:postgresql://db/air?password={SECRET}", "must begin with"),
        (f"mysql://me:{SECRET}@db/air", "must begin with"),
        (f"postgersql:/me:{SECRET}@db/air", "server's address"),
        (f"me:{SECRET}@db/air", "server's address"),
        (f"me:{SECRET}@db/air.db", "server's address"),
        ("db:5432/air", "server's address"),
        (f"postgresql:///me:{SECRET}@db/air", "@ out of place"),
        (f"postgresql://me:a@{SECRET}@db/air", "%40"),
        (f"postgresql://me:a@b/{SECRET}@db/air", "%40"),
        (f"postgresql://me:a@{SECRET}?b@db/air", "%40"),
        (f"postgresql://me:{SECRET}/air", "host and port"),
        (f"postgresql://{KEYWORDS}", "host and port"),
        (f"postgresql://me@db/air&password={SECRET}", "must follow a"),
        (f"postgresql://me@db/air?sslmode=require?password={SECRET}", "must follow a"),
    ],
)
def test_a_near_url_is_refused_with_its_cause_and_without_its_text(text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        store_location(text)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "text",
    [
        "air",
        "air-2025-03-01T12:00.db",
        "./a=b",
        "/home/me@example.org/year=2025/air",
        "data/me@example.org/air",
        "/var/lib/postgresql/air.db",
        "a?b#c%20µ.db",
    ],
)
def test_an_odd_name_of_a_file_is_still_a_file(text):
    assert store_location(text) == store_location(f"sqlite:///{text}") == str(Path(text).absolute())


@pytest.mark.parametrize(
    "text",
    [
        "postgresql:///air?host=/run/postgresql",
        "postgres://me@tenant:a%40b/c=d?@[::1]:5432/air?sslmode=require",
        "postgresql+psycopg://db/air?user=me@tenant&password=a@b",
        "postgresql://%2Frun%2Fpostgresql/air",
    ],
)
def test_an_odd_url_is_still_a_url(text):
    assert store_location(text) == text and make_url(text).database == "air"


@pytest.mark.parametrize("text", [KEYWORDS, ONE_SLASH])
def test_no_door_takes_one_for_a_file(station, text, monkeypatch):
    monkeypatch.chdir(station.folder)
    (recipe := station.folder / "recipe.toml").write_text(
        f'concentrations = "network.toml"\nstore = "{text}"'
    )
    before = set(station.folder.iterdir())
    said = [
        ("--store", station("run", "--once", "--store", text)),
        ("--out", station("backup", "--out", text)),
        ("BACKUP", station("restore", text)),
        ("--store", command("fit", "--recipe", recipe, "--sources", 3, "--out", "fit")),
    ]
    with pytest.raises(InputError, match="`spool` is neither"), station.network() as network:
        network.feed(spool=text)
    with pytest.raises(InputError, match="`store` is neither"):
        aerosource.open_network(station.config, Path(text))
    monkeypatch.setenv("AEROSOURCE_STORE", text)
    for flag, done in [*said, ("--store", station("migrate"))]:
        assert done.status == 2 and f"{flag} is neither" in done.text and SECRET not in done.text, done.text
    assert set(station.folder.iterdir()) == before


def test_a_recipe_does_not_show_its_stores_password():
    keys = {"concentrations": "a.toml", "sources": 3, "store": f"postgresql://me:{SECRET}@127.0.0.1/air"}
    recipe, _ = load_recipe(None, keys)
    assert SECRET in recipe.store and SECRET not in repr(recipe)
