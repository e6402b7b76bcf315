// Talking to the server. A refused form stays as it was typed, with its problems beside the fields.
// All HTML comes from the server's escaping templates; everything else is set as text.

export const NEWS = "casewright.news";
const POLL_MS = 400;
const RETRY_MS = 1500;
const GONE = "The studio does not answer. What you typed is still here; see that it is running.";
let leaving = false;

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function parse(html) {
  return make("template", { innerHTML: html }).content;
}

export function toast({ said, notes = [], undo = "", failed = false }) {
  const words = make("div", {}, said, ...notes.map((note) => make("small", {}, note)));
  const box = make("div", { className: failed ? "toast failed" : "toast" }, words);
  if (undo) {
    box.append(make("button", {}, "Undo"));
    Object.assign(box.lastChild.dataset, { post: undo, key: "u" });
  }
  box.append(make("button", { ariaLabel: "Dismiss", onclick: () => box.remove() }, "×"));
  document.getElementById("toasts").replaceChildren(box);
  if (!failed && !notes.length) setTimeout(() => box.remove(), undo ? 12000 : 4000);
}

/** A part of a page, or null once the user has been told why there is none. */
export async function fetchPart(address, signal) {
  try {
    const answer = await fetch(address, { signal });
    const part = parse(await answer.text());
    if (answer.ok) return part;
    toast({ said: (part.querySelector(".faults") ?? part).textContent.trim(), failed: true });
  } catch (error) {
    if (error.name !== "AbortError" && !leaving) toast({ said: GONE, failed: true });
  }
  return null;
}

// Parts that load late, and parts that keep themselves up to date.

const drawn = new Map();
const timers = new Map();
const missed = new Set();

export async function refresh(id, address = location.href, signal = undefined) {
  const fresh = (await fetchPart(address, signal))?.getElementById(id);
  // What keeps itself up to date tries again, and takes back its complaint once it is answered.
  const shown = document.getElementById(id);
  if (!fresh) {
    if (shown?.dataset.poll === undefined) return;
    missed.add(id);
    return watch(shown, RETRY_MS);
  }
  if (missed.delete(id)) document.querySelector(".toast.failed")?.remove();
  if (drawn.get(id) !== fresh.outerHTML) {
    drawn.set(id, fresh.outerHTML);
    const old = document.getElementById(id);
    const pressed = old.contains(document.activeElement) && document.activeElement.dataset.post;
    old.replaceWith(fresh);
    [...fresh.querySelectorAll("[data-post]")].find((b) => b.dataset.post === pressed)?.focus();
    if ("follow" in fresh.dataset) scrollTo(0, document.body.scrollHeight);
  }
  watch(document.getElementById(id));
}

function watch(element, delay = POLL_MS) {
  const { poll, onward } = element.dataset;
  clearTimeout(timers.get(element.id));
  if (onward) location.replace(onward);
  else if (poll !== undefined) {
    timers.set(element.id, setTimeout(() => refresh(element.id, poll || undefined), delay));
  }
}

// Unsaved changes.

const guarded = document.querySelector("form[data-guard]");
const contents = () => new URLSearchParams(new FormData(guarded)).toString();
const saved = guarded && contents();
const isDirty = () => !leaving && guarded && contents() !== saved;

on("input", "form[data-guard]", (form) => form.classList.toggle("dirty", isDirty()));
addEventListener("beforeunload", (event) => isDirty() && event.preventDefault());
// A page from the browser's memory would show a case as it no longer is.
addEventListener("pageshow", (event) => event.persisted && location.reload());
on("click", "[data-discard]", () => leave(""));

function leave(address) {
  leaving = true;
  dispatchEvent(new Event("leaving"));
  if (!address || new URL(address, location).href === location.href) location.reload();
  else location.assign(address);
}

// Actions.

export function clearProblems(form) {
  form.querySelectorAll(".problem").forEach((problem) => problem.remove());
  for (const field of form.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  }
}

function placeOf(form, name) {
  for (const steps = name.split("."); steps[0]; steps.pop()) {
    const place = form.querySelector(`[data-field="${CSS.escape(steps.join("."))}"]`);
    if (place) return place;
  }
  return null;
}

function showProblems(form, problems) {
  const general = form?.querySelector(".problems");
  if (!general) {
    const [said, ...notes] = problems.map((problem) => problem.text);
    return toast({ said, notes, failed: true });
  }
  problems.forEach(({ field, text }, number) => {
    const place = placeOf(form, field);
    const note = make("p", { className: "problem", id: `problem-${number}` }, text);
    (place ?? general).append(note);
    for (let fold = note; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    const input = place?.querySelector("textarea, select, input:not([type=hidden], [type=checkbox])");
    input?.setAttribute("aria-invalid", "true");
    input?.setAttribute("aria-describedby", note.id);
  });
  form.querySelector("[aria-invalid]")?.focus();
  form.querySelector(".problem")?.scrollIntoView({ block: "nearest" });
}

async function post(address, body) {
  try {
    const answer = await fetch(address, { method: "POST", body });
    if (answer.headers.get("content-type") === "application/json") return await answer.json();
    return { problems: [{ field: "", text: await answer.text() }] };
  } catch {
    return { problems: [{ field: "", text: GONE }] };
  }
}

async function act(control, form, request) {
  if (control.ariaBusy === "true" || leaving) return;
  if (form !== guarded && isDirty() && !confirm("There are unsaved changes. Discard them?")) return;
  control.ariaBusy = "true";
  if (form) clearProblems(form);
  const box = form?.matches("[data-reset]") && form.querySelector("textarea");
  const sent = box?.value;
  const reply = await request();
  if (reply.problems || reply.refresh) control.ariaBusy = null;
  if (reply.conflict) {
    document.getElementById("conflict").replaceChildren(parse(reply.conflict));
    document.querySelector("#conflict > *").focus();
  } else if (reply.problems) showProblems(form, reply.problems);
  else if (reply.refresh) {
    form?.closest("dialog")?.close();
    // What was typed meanwhile stays.
    if (box && box.value.startsWith(sent)) box.value = box.value.slice(sent.length);
    if (reply.said) toast(reply);
    await refresh(reply.refresh);
  } else {
    if (reply.said) sessionStorage.setItem(NEWS, JSON.stringify(reply));
    leave(reply.go);
  }
}

on("click", "[data-post]", (button) => act(button, null, () => post(button.dataset.post)));

on("submit", "form[method=post]", (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  const body = new URLSearchParams(new FormData(form));
  if (button?.name) body.set(button.name, button.value);
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  act(button ?? form, form, () => post(address, body));
});

on("change", "form[data-upload] input", (input) => {
  const { form } = input;
  const files = [...input.files];
  const limit = Number(form.dataset.upload);
  input.value = "";
  if (!files.length) return;
  act(form, form, async () => {
    const address = new URL(form.getAttribute("action"), location);
    let reply;
    for (const file of files) {
      const text = `${file.name} is larger than the limit of ${limit / 2 ** 20} MB.`;
      if (file.size > limit) return { problems: [{ field: "", text }] };
      address.searchParams.set("name", file.name);
      if ((reply = await post(address, file)).problems) break;
      address.searchParams.set("upload", new URL(reply.go, location).searchParams.get("upload"));
    }
    return reply;
  });
});

document.querySelectorAll("[data-poll], [data-onward]").forEach((part) => watch(part));
for (const holder of document.querySelectorAll("[data-load]")) {
  fetchPart(holder.dataset.load).then((part) => holder.replaceWith(part ?? ""));
}
// A page that only leads on leaves the news for the next.
if (sessionStorage[NEWS] && !document.querySelector("[data-onward]")) {
  const news = JSON.parse(sessionStorage[NEWS]);
  toast(news);
  if (!(news.notes?.length && document.querySelector("#job[data-poll]"))) {
    sessionStorage.removeItem(NEWS);
  }
}
