"""Photographs each view in light, in dark and at a phone's width, to be looked at after a change.

PYTHONPATH=tests/support .venv/bin/python tests/page/screenshots.py FOLDER [VIEW...]
"""

import sys
import tempfile
from pathlib import Path

from browsing import chromium, served_story, settle, show, sign_in, tab_of

WIDE = {"width": 1200, "height": 760}
LOOKS = {
    "light": {"viewport": WIDE},
    "dark": {"viewport": WIDE, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 760}, "has_touch": True, "is_mobile": True},
}
VIEWS = {  # an address, and what to click there
    "start": ("search?namespace=dana", None),
    "search": ("search?q=What+can+Dana+eat?", ".reasons summary"),
    "context": ("context?q=Book+a+restaurant&tokens=200", None),
    "timeline": ("timeline?hidden=1", None),
    "session": ("timeline?session=dinner-plans&order=oldest", None),
    "memory": ("memory?id=lisbon", None),
    "superseded": ("memory?id=porto", None),
    "edit": ("memory?id=lisbon", "text=Edit"),
    "forget": ("memory?id=trip", ".danger"),
    "namespace": ("namespace", None),
    "choose": ("namespace", ".chooser"),
    "array": ("array", None),
    "error": ("timeline?tier=none", None),
    "empty": ("search?namespace=new", None),
}


def photograph(tab, token, folder, views):
    tab.goto("/")
    tab.screenshot(path=folder / "sign-in.png")
    sign_in(tab, token)
    show(tab, VIEWS["start"][0])  # the other views stay in its namespace
    for name in views:
        address, control = VIEWS[name]
        show(tab, address)
        if control:
            tab.locator(control).first.click()
            settle(tab)
        tab.screenshot(path=folder / f"{name}.png", animations="disabled", full_page=not control)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        served_story(Path(folder, "store")) as (_, server),
        chromium() as browser,
    ):
        for look, options in LOOKS.items():
            with tab_of(browser, server, **options) as tab:
                photograph(tab, server.token, Path(sys.argv[1], look), sys.argv[2:] or VIEWS)
