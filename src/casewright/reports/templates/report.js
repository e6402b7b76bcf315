"use strict";
const form = document.getElementById("filters");
const cases = [...document.querySelectorAll("#cases .case")];
const menus = [...form.querySelectorAll("select")];
const texts = new Map();

function textOf(row) {
  if (!texts.has(row)) texts.set(row, row.textContent.toLowerCase());
  return texts.get(row);
}

function filter() {
  const words = form.elements.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = menus.filter((menu) => menu.value);
  let shown = 0;
  for (const row of cases) {
    const fits =
      chosen.every((menu) => (row.dataset[menu.name] ?? "").split(" ").includes(menu.value)) &&
      words.every((word) => textOf(row).includes(word));
    if (row.hidden === fits) row.hidden = !fits;
    shown += fits;
  }
  const [some, all] = [shown, cases.length].map((number) => number.toLocaleString("en"));
  form.elements.shown.value = `${some} of ${all} shown`;
  document.getElementById("nothing").hidden = shown > 0;
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !form.contains(event.target)) {
    event.preventDefault();
    form.elements.search.focus();
  }
});
form.hidden = false;
filter();
