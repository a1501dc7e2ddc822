// Phones hide scroll bars, so mark whatever has more to its right: book.css draws the cue.
addEventListener("DOMContentLoaded", () => {
  const mark = (box) => {
    const hidden = box.scrollWidth - box.clientWidth;
    box.classList.toggle("scrolls", hidden > 2);
    box.classList.toggle("more-right", hidden - box.scrollLeft > 2);
  };
  // A line would otherwise break between an option's dashes and its name.
  for (const word of document.querySelectorAll("article code span.pre"))
    word.classList.toggle("option", word.textContent.startsWith("-"));
  const sizes = new ResizeObserver((changes) => changes.forEach(({ target }) => mark(target)));
  const watch = () => {
    const boxes = `pre, mjx-container[display], a.image-reference, .output.text_html,
      .pst-scrollable-table-container`;
    for (const box of document.querySelectorAll(`article :is(${boxes})`)) sizes.observe(box);
  };
  addEventListener("scroll", ({ target }) => target.classList && mark(target), true);
  addEventListener("load", () => Promise.resolve(window.MathJax?.startup?.promise).then(watch));
  watch();
});
