// A click marks all that belongs with what was clicked, and brings it into view in the other panes.
document.addEventListener("click", ({ target }) => {
  const clicked = target.closest("[data-ir], [data-asm], [data-source]");
  const section = clicked?.closest("section");
  if (!section) return;
  const all = (kind, value) => (value === undefined ? [] : [...section.querySelectorAll(`[data-${kind}="${value}"]`)]);
  const inPanes = (elements) => elements.filter((element) => element.matches(".panes .pane > div"));
  const { asm, ir, source } = clicked.dataset;
  const instruction = all("asm", asm);
  const value = all("ir", ir ?? inPanes(instruction)[0]?.dataset.ir);
  const statement = all("source", source ?? inPanes(value)[0]?.dataset.source);
  const isSource = asm === undefined && ir === undefined;
  const linked = [...instruction, ...value, ...statement.filter((line) => isSource || line.dataset.ir === undefined)];
  document.querySelectorAll(".linked").forEach((element) => element.classList.remove("linked"));
  linked.forEach((element) => element.classList.add("linked"));
  if (clicked.matches("tr")) section.querySelector(".panes").scrollIntoView({ block: "nearest" });
  const shown = new Set([clicked.parentElement]);
  for (const line of inPanes(linked)) {
    const pane = line.parentElement;
    if (!shown.has(pane)) pane.scrollTop = line.offsetTop - pane.clientHeight / 3;
    shown.add(pane);
  }
});
