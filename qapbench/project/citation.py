"""CITATION.cff as BibTeX."""

from typing import Any

import yaml

from qapbench.shipped import RELEASE, SHIPPED

_KINDS = {"software": "misc", "conference-paper": "inproceedings", "thesis": "mastersthesis"}


def citations() -> list[dict[str, str]]:
    """This release and the studies that it follows, each with its `kind`, its `key` and BibTeX's fields."""
    software = yaml.safe_load((SHIPPED / "CITATION.cff").read_bytes())
    own = _fields(software) | {
        "key": "qapbench",
        "year": str(software["date-released"].year),
        "note": f"Release {RELEASE}",
    }
    return [own, *map(_fields, software["references"])]


def bibtex(citation: dict[str, str]) -> str:
    """One entry. Double braces keep a title's capitals."""
    fields = citation | {"title": f"{{{citation['title']}}}"}
    head = f"@{fields.pop('kind')}{{{fields.pop('key')},\n"
    return head + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}"


def _fields(work: dict[str, Any]) -> dict[str, str]:
    names = [
        f"{{{author['name']}}}" if "name" in author else f"{author['family-names']}, {author['given-names']}"
        for author in work["authors"]
    ]
    fields = {
        "kind": _KINDS[work["type"]],
        "key": f"{names[0].partition(',')[0].lower()}{work.get('year')}",
        "author": " and ".join(names),
        "title": work["title"],
        "booktitle": work.get("collection-title"),
        "school": work.get("institution", {}).get("name"),
        "pages": work.get("start") and f"{work['start']}--{work['end']}",
        "year": work.get("year"),
        "doi": work.get("doi"),
    }
    return {name: str(value) for name, value in fields.items() if value}
