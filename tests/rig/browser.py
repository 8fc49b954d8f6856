"""Opens a page in headless Chromium, and tells what the browser made of it."""

import html
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from rig.commands import run
from rig.program import Report

CHROMIUM = shutil.which("chromium")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--allow-file-access-from-files"]

# The page may run no script, so one beside it measures it in a frame.
PROBE = """<!DOCTYPE html><iframe src="page.html" width="WIDTH" height="800"></iframe><pre></pre>
<script>onload = () => {
  const page = frames[0].document, all = (root, what) => [...root.querySelectorAll(what)];
  const box = node => node.getBoundingClientRect();
  document.querySelector("pre").textContent = JSON.stringify({
    tags: [...new Set(all(page, "*").map(node => node.localName))],
    attributes: [...new Set(all(page, "*").flatMap(node => node.getAttributeNames()))],
    title: page.title,
    headline: page.querySelector("h1").textContent,
    text: page.body.textContent,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    charts: Object.fromEntries(all(page, "svg.chart").map(chart => [chart.ariaLabel, {
      width: box(chart).width,
      height: box(chart).height,
      labels: all(chart, "text").filter(node => box(node).width).map(node => node.textContent),
      shapes: all(chart, ".area, .line, .bin").filter(node => box(node).height).length,
    }])),
  });
}</script>"""


def inspect(page: Path, width: int = 1000) -> Report:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        probe = Path(scratch, "probe.html")
        probe.write_text(PROBE.replace("WIDTH", str(width)))
        shutil.copy(page, probe.with_name("page.html"))
        dom = run([str(CHROMIUM), *FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else []),
                   f"--user-data-dir={scratch}/profile", "--dump-dom", probe.as_uri()]).stdout
    seen: Report = json.loads(html.unescape(re.findall("<pre>(.*?)</pre>", dom, re.S)[0]))
    return seen
