import re
from pathlib import Path

import nbformat
import numpy as np
import pytest
from IPython import display
from nbformat import v4

from cellbits.book import chapter, quote
from cellbits.book.display import QUOTED
from cellbits.book.plain import plain_notebook
from cellbits.book.roles import constant

ROOT = Path(__file__).parents[2]
MYST = """\
(start)=
````{admonition} Takeaways
:class: tip
{cite:t}`magana2024` call {glue:text}`share:.0%` of {term}`UMIs <UMI>` {cite:p}`escobar1995`.

```python
x = {1: 2}
```
````

$$
a = b
$$ (eq-toy-sum)

See {eq}`eq-toy-sum`, {numref}`fig-toy` and {py:meth}`~cellbits.BasClu.cut`."""
PLAIN = """\
> **Takeaways**
>
> Magaña-López et al. (2024) call 25% of UMIs (Escobar and West, 1995).
>
> ```python
> x = {1: 2}
> ```

$$
a = b
\\tag*{(1)} $$

See (1), Figure 1 and `cut`."""


def test_myst_becomes_the_markdown_that_jupyter_shows():
    value = v4.new_output(
        "display_data", {QUOTED: "0.251"}, metadata={"scrapbook": {"name": "share"}}
    )
    figure = {"mystnb": {"figure": {"name": "fig-toy", "caption": "A {term}`bit`."}}}
    cells = [v4.new_markdown_cell(MYST), v4.new_code_cell("f()", outputs=[value], metadata=figure)]
    notebook = v4.new_notebook(cells=cells)
    prose, _, code, caption = plain_notebook(notebook, ROOT).cells
    assert (prose.source, code.outputs, caption.source) == (PLAIN, [], "**Figure 1.** A bit.")
    assert notebook.cells[0].source == MYST


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_no_myst_is_left_in_a_downloaded_chapter(path):
    plain = plain_notebook(chapter.read(path), ROOT)
    nbformat.validate(plain)
    prose = "\n".join(cell.source for cell in plain.cells if cell.cell_type == "markdown")
    assert not re.findall(r"\{[\w:]+\}`|[`:]{3}\{.*|\$\$ \(.*", prose)
    assert not re.findall(r"\b(?:eq|fig)-[\w-]+|cellbits[\w.]+:\w+", prose)


def test_a_whole_constant_has_no_decimal_point():
    module = "cellbits.basclu.counts.cell_types"
    assert [constant(f"{module}:{name}") for name in ("EVIDENCE", "FAINT_FOLD")] == ["60", "1.5"]


def test_a_download_gives_constants_and_the_numbers_of_other_chapters():
    text = "{constant}`cellbits.book.chapter:MAX_BYTES` {eq}`eq-speed-blocks`"
    prose, _ = plain_notebook(v4.new_notebook(cells=[v4.new_markdown_cell(text)]), ROOT).cells
    assert prose.source == "1,000,000 (1) of the chapter [speed](speed.ipynb)"


def test_a_folded_cell_is_a_solution_only_among_the_exercises():
    before, after = (v4.new_code_cell(c, metadata={"tags": ["hide-cell"]}) for c in "ab")
    cells = [before, v4.new_markdown_cell("## Exercises"), after]
    first, _, *rest = plain_notebook(v4.new_notebook(cells=cells), ROOT).cells
    assert [cell.source for cell in [first, *rest]] == ["a", "## Exercises", "**Solution**", "b"]


def test_a_quoted_text_reaches_the_page_as_it_is(monkeypatch):
    outputs = []

    def record(data, raw, metadata):
        outputs.append(v4.new_output("display_data", data, metadata=metadata))

    monkeypatch.setattr(display, "display", record)
    quote(text="1,600", number=np.int64(1600))
    cells = [v4.new_markdown_cell("{glue:text}`text` {glue:text}`number:,`")]
    cells.append(v4.new_code_cell(outputs=outputs))
    assert plain_notebook(v4.new_notebook(cells=cells), ROOT).cells[0].source == "1,600 1,600"
    with pytest.raises(TypeError, match="several values"):
        quote(pair=(1, 600))
