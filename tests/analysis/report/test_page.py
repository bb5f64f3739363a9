import base64
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import ndimage

from analysis.report import cells
from analysis.report.blocks import Finding, Heading, Paragraph, Plot, Table
from analysis.report.page import MAX_ROWS, Chapter, Page, write_report
from analysis.report.style import finish, new_figure

AWKWARD = [
    "=1+1",
    "<script>alert(1)</script>",
    "$x^$",
    'two\nlines "&"',
    "../up",
    "{{ 7*7 }}",
    "漢字",
]


def written(folder, *parts, text="Title", simulated=False):
    record = {"seed": 4, "settings": {"group": {"key": text}}}
    path = write_report(
        folder, title=text, summary=[text], parts=list(parts), simulated=simulated, record=record
    )
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def texts_of(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text(tmp_path, text):
    figure, axes = new_figure(3, 2)
    axes.set_xticks([0], [text])
    axes.set_title(text)
    table = Table(text, pd.DataFrame({text: [text]}), text)
    blocks = [Heading(text), Paragraph(text), table, Plot(text, figure, text)]
    part = Chapter(text, blocks, [text], pages=[Page(text, [Paragraph(text)])])
    page = written(tmp_path / "out", part, Chapter("Other", skipped=text), text=text)

    assert page.find("script") is None
    for selector in ("title", "h1", "section[id] h2", "h3", "th", "td", "aside li", ".chips a"):
        assert page.select_one(selector).text == text
    assert page.img["alt"] == text
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    (svg,) = tmp_path.glob("out/figures/*.svg")
    assert texts_of(svg.read_bytes()).count(text.splitlines()[0]) == 2
    (csv,) = tmp_path.glob("out/*.csv")
    assert pd.read_csv(csv).iloc[0, 0] == ("'" if text[0] == "=" else "") + text


def test_the_page_needs_no_other_file_and_every_link_leads_somewhere(tmp_path):
    blocks = [Heading("A"), Plot("p", new_figure(2, 2)[0], ""), Table("t", pd.DataFrame(), "")]
    page = written(tmp_path, Chapter("One", blocks, pages=[Page("1", []), Page("2", [])]))
    assert not page.select("link, script, iframe")
    embedded = page.img["src"].removeprefix("data:image/svg+xml;base64,")
    assert base64.b64decode(embedded) == (tmp_path / "figures/p.svg").read_bytes()
    for link in (a["href"] for a in page.select("a")):
        assert page.find(id=link[1:]) if link.startswith("#") else (tmp_path / link).is_file()
    assert [dd.text for dd in page.select("#record dd")] == ["4", "Title"]


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_data_is_marked_on_page_figures_and_tables(tmp_path, simulated):
    blocks = [Plot("p", new_figure(2, 2)[0], ""), Table("t", pd.DataFrame({"a": [1]}), "")]
    page = written(tmp_path, Chapter("One", blocks), simulated=simulated)
    assert bool(page.select(".banner")) == simulated
    assert ("SIMULATED DATA" in texts_of((tmp_path / "figures/p.svg").read_bytes())) == simulated
    assert ("simulated" in pd.read_csv(tmp_path / "t.csv")) == simulated


def test_a_long_table_is_cut_on_the_page_and_whole_in_its_file(tmp_path):
    page = written(tmp_path, Chapter("One", [Table("t", pd.DataFrame({"a": range(999)}), "")]))
    assert len(page.select("tbody tr")) == MAX_ROWS
    assert f"first {MAX_ROWS} of 999" in page.text
    assert len(pd.read_csv(tmp_path / "t.csv")) == 999


def test_cells():
    table = pd.DataFrame(
        {
            "p": [0.00002, 0.0456, None],
            "mean_ms": [1234.56, 0.12345, np.inf],
            "count": [3.0, None, 12.0],
            "like": [0.6512, 1.55, 12.3],
            "ok": pd.array([True, False, None]),
        }
    )
    assert {column.heading: column.cells for column in cells.columns(table)} == {
        "p": ["< .001", ".046", "–"],
        "mean (ms)": ["1235", "0.123", "inf"],
        "count": ["3", "–", "12"],
        "like": ["0.65", "1.55", "12.30"],
        "ok": ["yes", "no", "–"],
    }


def test_logarithmic_axes_and_control_characters_give_plain_valid_text():
    before = dict(mpl.rcParams)
    figure, axes = new_figure(3, 2)
    axes.semilogy([1, 1000])
    axes.set_title("bell\x07")
    assert {"1", "10", "100", "1000", "bell "} <= set(texts_of(finish(figure, simulated=False).svg))
    assert dict(mpl.rcParams) == before


def test_photographs_are_compressed_and_huge_drawings_embedded_as_bitmaps():
    rng = np.random.default_rng(0)
    figure, axes = new_figure(3, 2)
    axes.imshow(ndimage.gaussian_filter(rng.random((300, 300, 3)), (1, 1, 0)), interpolation="none")
    assert len(finish(figure, simulated=False).embedded) < 50_000
    axes.scatter(*rng.uniform(0, 300, (2, 8000)))
    picture = finish(figure, simulated=False)
    assert picture.media_type == "image/webp"
    assert len(picture.embedded) < len(picture.svg) / 10


def test_a_findings_figure_is_in_the_open_and_the_rest_is_folded(tmp_path):
    plots = [Plot(name, new_figure(2, 1)[0], name) for name in ("main", "side")]
    findings = [
        Finding("It rose.", figure="main", caveat="<Few> people.", planned=True),
        Finding("It also fell.", figure="side", minor=True),
    ]
    page = written(tmp_path, Chapter("Tests", [Heading("All"), *plots], findings=findings))

    (lead,) = page.select(".findings > .finding p")
    assert lead.select_one(".caveat").text == "<Few> people."
    assert page.select_one(lead.a["href"]).find_parent("details") is None
    minor = page.select_one(".findings details p")
    assert page.select_one(minor.a["href"]).find_parent("details") is not None


def test_without_a_question_the_descriptions_lead_and_link_to_their_table(tmp_path):
    table = Table("means", pd.DataFrame({"ms": [230, 240]}, index=[7, 8]), "Means")
    findings = [Finding("Fixations lasted 230 ms.", minor=True, table="means")]
    page = written(tmp_path, Chapter("Gaze", [table], findings=findings))

    (lead,) = page.select(".findings > .finding p")
    assert page.select_one(lead.a["href"]).text == "230"
