// Writing cases: the agent's tools to choose from, fields that depend on others, and the focus.

import { make, on } from "./studio.js";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// After the first click of two, the next row's button has moved under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[data-post], [data-remove]")) {
    event.stopImmediatePropagation();
  }
}, true);

// The focus comes back to a button, so a key that is held down would press it on every page.
on("keydown", "[data-post]", (_, event) => {
  if (event.repeat && (event.key === "Enter" || event.key === " ")) event.preventDefault();
});

// A dialog applies what the page showed when it was opened.
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-shown]");
  const seen = button && document.getElementById(button.dataset.shown).value;
  if (button) button.dataset.fill = JSON.stringify({ seen });
}, true);

// Tools. Each has its arguments, as far as they were seen, and whether each takes text.

const toolList = document.getElementById("tool-names");
const option = (value, label = value) => make("option", { value }, label);
let tools = new Map();
let asked = false;

async function loadTools() {
  asked = true;
  const answer = await fetch(toolList.dataset.from, { method: "POST" }).catch(() => null);
  if (!answer?.ok) return;
  tools = new Map(Object.entries(await answer.json()));
  toolList.replaceChildren(...[...tools.keys()].map((name) => option(name)));
  update();
}

function isKnown(name) {
  const endings = ["__", ".", ":", "/"].map((mark) => mark + name);
  return [...tools.keys()].some((tool) => tool === name || endings.some((e) => tool.endsWith(e)));
}

function warnOfUnknown(field) {
  const names = field.value.split(/[\n,;|]| \+ /).map((name) => name.trim());
  const unknown = names.filter((name) => name && tools.size && !isKnown(name));
  const place = field.closest(".entry, .field");
  place.querySelector(":scope > .warning")?.remove();
  const text = `The agent is not known to have ${unknown.join(" or ")}. Check the spelling.`;
  if (unknown.length) place.append(make("p", { className: "warning" }, text));
}

function update() {
  const fields = all("[data-tool], [data-tools] textarea");
  if (toolList && !asked && fields.some((field) => field.checkVisibility())) loadTools();
  fields.filter((field) => field !== document.activeElement).forEach(warnOfUnknown);
  for (const select of tools.size ? all("[data-tools] select[hidden]") : []) {
    select.append(option("", "Add a tool…"), ...[...tools.keys()].map((name) => option(name)));
    select.hidden = false;
  }
  for (const field of all("[data-kinds]")) {
    const kind = field.closest("[data-row]").querySelector("select").value;
    field.hidden = !field.dataset.kinds.split(" ").includes(kind);
  }
}

on("input", "[data-tools] select", (select) => {
  const box = select.previousElementSibling;
  box.value = [box.value.trim(), select.value].filter(Boolean).join("\n");
  select.value = "";
  box.dispatchEvent(new Event("input", { bubbles: true }));
});
on("input", "form", update);
// Not at once: a line that appears would move the button that is being clicked.
on("focusout", "[data-tool], [data-tools]", () => setTimeout(update, 250));
document.addEventListener("toggle", update, true);
update();

function argumentsFor(element) {
  const row = element.closest("[data-row]:has([data-tool])");
  return tools.get(row?.querySelector("[data-tool]").value.trim()) ?? {};
}

on("focusin", "[data-argument]", (input) => {
  const names = Object.keys(argumentsFor(input)).map((name) => option(name));
  document.getElementById("argument-names").replaceChildren(...names);
});

// An amount that is typed as 20 must be the number, unless the tool is known to take text there.

function isJson(text) {
  try {
    return typeof JSON.parse(text) !== "string";
  } catch {
    return /^\s*\{/.test(text);
  }
}

on("input", "[data-guess]", (value, { target }) => {
  const kind = value.querySelector("[type=checkbox]");
  const wasText = !kind.defaultChecked && isJson(value.querySelector("textarea").defaultValue);
  if (target === kind || wasText) return delete value.dataset.guess;
  const name = value.closest(".entry")?.querySelector("[data-argument]")?.value.trim();
  kind.checked = argumentsFor(value)[name] !== true && isJson(target.value);
});

// The focus outlasts the reload that follows an edit.

const FOCUS = "casewright.focus";
const nameOf = (element) => element.name || element.ariaLabel || element.textContent.trim();

addEventListener("leaving", () => {
  document.querySelector("dialog[open]")?.close();
  const active = document.activeElement;
  const element = active.closest(".menu")?.firstElementChild ?? active;
  if (!element.closest("main")) return;
  const { localName: tag, selectionStart: caret } = element;
  const place = all(`main ${tag}`).indexOf(element);
  const was = { path: location.pathname, tag, place, caret, name: nameOf(element) };
  sessionStorage.setItem(FOCUS, JSON.stringify(was));
});

function restoreFocus({ path, tag, place, caret, name }) {
  const alike = path === location.pathname ? all(`main ${tag}`) : [];
  const distance = (element) => Math.abs(alike.indexOf(element) - place);
  const named = alike.filter((each) => nameOf(each) === name);
  // A new row has another name now, and a deleted one is gone. Another button could do harm.
  const nearby = tag === "button" ? [] : alike;
  const [element] = (named.length ? named : nearby).toSorted((a, b) => distance(a) - distance(b));
  for (let fold = element; tag !== "summary" && (fold = fold?.parentElement.closest(".fold")); ) {
    fold.open = true;
  }
  element?.focus();
  if (Number.isInteger(caret)) element?.setSelectionRange?.(caret, caret);
}

if (sessionStorage[FOCUS]) restoreFocus(JSON.parse(sessionStorage[FOCUS]));
sessionStorage.removeItem(FOCUS);
