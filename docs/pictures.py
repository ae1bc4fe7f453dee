"""Take the manual's pictures from the tutorial's reports, which show simulated data only.

`make pictures` runs this in build/pictures. A report that is already there is not made again.
It needs `chromium` on the path.
"""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests"))

from support.console import Served, finished_job  # noqa: E402

DEMO, FIT = "aerosource-demo/report.html", "aerosource-demo/final/report.html"
LIVE = "live/network.toml"  # of days that end now
WIDTH = 1000  # px, of the browser's window
MARGIN = 12  # px


class Picture(NamedTuple):
    name: str
    chapter: str  # patterns for the headings above the figure
    section: str
    episode: str = ""  # a pattern for the episode to unfold


PICTURES = {
    DEMO: [
        Picture("sources", "harbour", "^Sources against"),
        Picture("profiles", "harbour", "^Profiles"),
        Picture("diurnal", "harbour", "^Diurnal"),
        Picture("coverage", "harbour", "^Data coverage"),
        Picture("fit-quality", "harbour", "^Fit quality"),
        Picture("daily-means", "harbour", "^Daily means"),
        Picture("limit-days", "harbour", "^Days over"),
        Picture("episode", "harbour", "^Episodes", episode="fireworks"),
        Picture("polar", "harbour", "^Where does it"),
        Picture("stations", "compared", "^Categories by station"),
    ],
    FIT: [
        Picture("fit-profiles", "", "^Profiles"),
        Picture("fit-wind", "", "^Wind"),
    ],
}


def make_reports(folder: Path) -> None:
    def aerosource(*words: str, within: Path) -> None:
        subprocess.run([sys.executable, "-m", "aerosource", *words], cwd=within, check=True)

    demo = (folder / DEMO).parent
    if not (folder / DEMO).exists():
        aerosource("demo", within=folder)
    if not (folder / LIVE).exists():
        aerosource("demo", "--files-only", "--out", "live", within=folder)
        aerosource("run", LIVE, "--once", "--station", "harbour", within=folder)
    if not (folder / FIT).exists():
        tutorial = (DOCS / "guide" / "tutorial.md").read_text()
        (demo / "valley.toml").write_text(tutorial.split("```toml\n")[1].split("```")[0])
        aerosource("fit", "--recipe", "valley.toml", "--out", "final", within=demo)


def take(page: Page, picture: Picture) -> None:
    chapter = page.locator("article", has=page.locator("h2", has_text=re.compile(picture.chapter)))
    section = chapter.locator("section", has=page.locator("h3", has_text=re.compile(picture.section))).first
    figure = section.locator(".chart").first
    if picture.episode:
        episode = section.locator("details", has=page.locator("summary", has_text=picture.episode)).first
        episode.locator("summary").click()
        episode.locator(".figure").last.locator(".main-svg").first.wait_for()
        figure = episode.locator(".beside")
    image = Image.open(io.BytesIO(figure.screenshot())).convert("RGB")
    image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), MARGIN, "white")
    image.quantize(256, Image.Quantize.FASTOCTREE).save(
        DOCS / "images" / f"{picture.name}.png", optimize=True
    )


def take_console(page: Page, config: Path) -> None:
    def shown(path: str) -> None:
        page.goto(served.link.replace("/?", f"{path}?"))
        page.wait_for_selector("body[data-drawn=all]")

    def save_part(name: str, top: float, height: int) -> None:
        clip = {"x": 0, "y": top, "width": WIDTH, "height": height}
        page.screenshot(path=DOCS / "images" / f"{name}.png", clip=clip, full_page=True)

    with Served(config) as served:
        shown("/stations/harbour")
        save_part("console-station", 0, 806)
        library, edit = "/stations/harbour/library", {"sources": ["industry", "heavy_oil"], "name": "port"}
        finished_job(served.api, served.api.post(f"{library}/merge", json=edit | {"author": "analyst"}), "")
        shown("/stations/harbour/sources")
        save_part("console-sources", page.locator("#proposal").bounding_box()["y"] - MARGIN, 1075)
        served.api.post(f"{library}/undo-edit", json={}).raise_for_status()


def take_brief(config: Path) -> None:
    """Its two pages side by side. It needs pdftoppm."""
    brief = config.with_name("brief.pdf")
    options = ["--brief", "--station", "harbour", "--out", brief]
    subprocess.run([sys.executable, "-m", "aerosource", "report", config, *options], check=True)
    size = ["-scale-to-x", str(WIDTH * 3 // 4), "-scale-to-y", "-1"]
    subprocess.run(["pdftoppm", "-png", *size, brief, brief.with_suffix("")], check=True)
    pages = [Image.open(each) for each in sorted(brief.parent.glob("brief-*.png"))]
    both = Image.new("RGB", (2 * pages[0].width + 2, pages[0].height), "#c9ced6")
    for number, page in enumerate(pages):
        both.paste(page, (number * (page.width + 2), 0))
    both.quantize(128).save(DOCS / "images" / "brief.png", optimize=True)


def main(folder: Path) -> None:
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        sys.exit("The pictures need chromium on the path.")
    folder.mkdir(parents=True, exist_ok=True)
    make_reports(folder)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200})
        for report, pictures in PICTURES.items():
            page.goto((folder / report).as_uri())
            page.wait_for_selector("body[data-drawn=all]", timeout=300_000)
            page.add_style_tag(content=".chart .tools { display: none }")
            for picture in pictures:
                take(page, picture)
        take_console(page, folder / LIVE)
    take_brief((folder / DEMO).with_name("network.toml"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
