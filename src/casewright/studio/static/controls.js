// Menus, dialogs, rows of a form, lists and keys.

import { clearProblems, fetchPart, make, on, parse, refresh } from "./studio.js";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

on("click", "[data-expand]", (button) => (button.ariaExpanded = button.ariaExpanded !== "true"));

// Menus.

function closeMenus(event) {
  const kept = event.target.closest?.(event.type === "click" ? ".menu > summary" : ".menu");
  for (const menu of all(".menu[open]")) menu.open = menu.contains(kept);
}
document.addEventListener("click", closeMenus);
document.addEventListener("focusin", closeMenus);
document.addEventListener("toggle", ({ target }) => {
  if (!target.matches(".menu[open]")) return;
  const options = target.lastElementChild;
  options.className = "options";
  const { bottom, left, height, top } = options.getBoundingClientRect();
  options.classList.toggle("upward", bottom > innerHeight && top > height + 40);
  options.classList.toggle("rightward", left < 0);
}, true);

// Dialogs. One opens with its button's `data-fill`, or with all that the button's form holds.

let opener;

function showOnlyWhatApplies(form) {
  for (const part of all("[data-unless]", form)) {
    part.hidden = Boolean(form.elements[part.dataset.unless].value);
  }
}
on("change", "dialog form", showOnlyWhatApplies);

on("click", "[data-open]", (button) => {
  const dialog = document.getElementById((opener = button).dataset.open);
  const form = dialog.querySelector("form");
  if (form) {
    clearProblems(form);
    all(".carried", form).forEach((input) => input.remove());
    const given = "carry" in button.dataset
      ? new FormData(button.form)
      : Object.entries(JSON.parse(button.dataset.fill ?? "{}"));
    for (const [name, value] of given) {
      const field = form.querySelector(`[name="${name}"]:not(.carried)`);
      if (field) field.value = value;
      else form.append(make("input", { type: "hidden", className: "carried", name, value }));
    }
    showOnlyWhatApplies(form);
  }
  button.closest(".menu")?.firstElementChild.focus();
  dialog.showModal();
});
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("click", "[data-peek]", async (button) => {
  const part = await fetchPart(button.dataset.peek);
  if (!part) return;
  const dialog = document.getElementById("peek");
  dialog.firstElementChild.replaceChildren(part);
  dialog.showModal();
  dialog.scrollTop = 0;
});

// Rows that are added to a form have keys that are not numbers.

let added = 0;

function insert(before, part) {
  const row = part?.firstElementChild;
  if (!row) return;
  before.before(row);
  row.querySelector("textarea, input:not([type=hidden], [type=checkbox]), .link")?.focus();
  changed(row);
}

async function addFromServer(button, check = "") {
  const query = new URLSearchParams({ name: `${button.dataset.under}.n${++added}`, check });
  insert(button, await fetchPart(`${button.dataset.rows}&${query}`));
}

on("click", "[data-rows]:not([data-open])", (button) => addFromServer(button));
on("click", "[data-check]", (button) => {
  button.closest("dialog").close();
  addFromServer(opener, button.dataset.check);
});
on("click", "[data-add]", (button) => {
  const blank = button.previousElementSibling;
  insert(blank, parse(blank.innerHTML.replaceAll(blank.dataset.blank, `n${++added}`)));
});
on("click", "[data-remove]", (button) => {
  const row = button.closest("[data-row]");
  const list = row.parentElement;
  row.remove();
  list.querySelector(":scope > button")?.focus();
  changed(list);
});

// Lists: filtering as one types, and choosing. With `data-remember`, a choice outlasts its page.

let search;

on("input", "form[data-live]", (form) => {
  search?.abort();
  const { signal } = (search = new AbortController());
  const given = [...new FormData(form)].filter(([, value]) => value);
  const address = `${form.getAttribute("action")}?${new URLSearchParams(given)}`;
  setTimeout(() => {
    if (signal.aborted) return;
    history.replaceState(null, "", address);
    refresh(form.dataset.live, address, signal);
  }, 120);
});

const boxesIn = (form) => all(`[type=checkbox][name="${form.dataset.choosing}"]`, form);
const remembered = (form) => JSON.parse(sessionStorage.getItem(form.dataset.remember) ?? "{}");

// A choice is the rows that are ticked or, once `every` is, the rows that are not.
function countChosen(form) {
  const { choosing, remember } = form.dataset;
  const every = form.querySelector("[name=every]");
  const isAll = Boolean(every?.checked);
  const boxes = boxesIn(form);
  const here = boxes.filter((box) => box.checked !== isAll).map((box) => box.value);
  const elsewhere = (remembered(form).rows ?? []).filter((row) => boxes.every((box) => box.value !== row));
  const rows = [...here, ...elsewhere];
  if (remember) sessionStorage.setItem(remember, JSON.stringify({ isAll, rows }));
  all(".implied", form).forEach((input) => input.remove());
  for (const value of isAll ? rows : elsewhere) {
    form.append(make("input", { type: "hidden", className: "implied", name: isAll ? "except" : choosing, value }));
  }
  if (every) every.indeterminate = isAll && rows.length > 0;
  const number = isAll ? Number(every.value) - rows.length : rows.length;
  form.querySelector("output").value = number.toLocaleString("en");
  form.querySelector("[data-all]").checked = boxes.every((box) => box.checked);
  all("[data-when-chosen]", form).forEach((part) => (part.hidden = !number));
}

on("change", "form[data-choosing]", (form, { target }) => {
  if (target.name === "every") {
    target.checked ||= Boolean(form.querySelector("[name=except]"));
    sessionStorage.removeItem(form.dataset.remember);
  }
  if (target.matches("[data-all], [name=every]")) {
    boxesIn(form).forEach((box) => (box.checked = target.checked));
  }
  countChosen(form);
});
for (const form of all("form[data-remember]")) {
  const { isAll = false, rows = [] } = remembered(form);
  all("[name=every]", form).forEach((every) => (every.checked = isAll));
  boxesIn(form).forEach((box) => (box.checked = rows.includes(box.value) !== isAll));
  countChosen(form);
}

on("click", "[data-for-all]", ({ form, dataset }) => {
  all(`[type=radio][value="${dataset.forAll}"]`, form).forEach((radio) => (radio.checked = true));
});

// Keys.

function step(items, by) {
  const place = items.indexOf(document.activeElement);
  items[Math.max(0, Math.min(items.length - 1, place + by))]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  const menu = target.closest(".menu[open]");
  const submit = (form) => form.requestSubmit(form.querySelector("[data-save], footer .primary"));
  const isTyping = target.matches("textarea, select, input:not([type=checkbox])");
  const bound = all("[data-key]").findLast((element) => element.dataset.key === key.toLowerCase());
  const editor = document.getElementById("editor");

  if (event.isComposing || event.altKey) return;
  if (command && key === "s" && editor) submit(editor);
  else if (key === "Enter" && target.matches("textarea")) {
    if (!(command || ("enter" in target.dataset && !event.shiftKey))) return;
    submit(target.form);
  } else if (menu && key === "Escape") {
    menu.open = false;
    menu.firstElementChild.focus();
  } else if (menu && (key === "ArrowDown" || key === "ArrowUp")) {
    step(all(".options > *", menu), key === "ArrowDown" ? 1 : -1);
  } else if (key === "Escape" && isTyping && !target.closest("dialog")) target.blur();
  else if (command || isTyping || document.querySelector("dialog[open]")) return;
  // A key that is held down must not accept a whole queue unseen.
  else if (bound) event.repeat || (bound.matches("input") ? bound.focus() : bound.click());
  else if (key === "j" || key === "k") step(all("[data-step]"), key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});
