// Comforts only: every page works without this script.
"use strict";

const POLL_MS = 700;
const RETRY_MS = 3000;
const sideBySide = matchMedia("(min-width: 58.01rem)");

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Swaps in what the server renders, until the work stops or the session ends.
async function follow(part) {
  const isTyping = () => document.activeElement.matches("input, textarea, select");
  for (let shown = ""; ; ) {
    let pause = POLL_MS;
    try {
      const reply = await fetch(part.dataset.live, { redirect: "manual" });
      if (reply.status >= 500) throw new Error(reply.statusText);
      if (reply.status !== 200 && !isTyping()) return location.reload();
      const html = reply.status === 200 ? await reply.text() : shown;
      if (html !== shown && !part.contains(document.activeElement)) part.innerHTML = shown = html;
      part.classList.remove("offline");
    } catch {
      part.classList.add("offline");
      pause = RETRY_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// A double click must not send twice, or be told that it conflicts with itself.
function sendOnce() {
  const setBusy = (form, busy) => {
    form.ariaBusy = String(busy);
    const status = form.querySelector("[data-sending]");
    if (status) status.textContent = busy ? status.dataset.sending : "";
  };
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (event.target.ariaBusy === "true") event.preventDefault();
    setBusy(event.target, true);
  });
  addEventListener("input", ({ target }) => target.form && setBusy(target.form, false));
  // A page that comes back with Back is out of date, and may hold the last customer's files.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}

// ---- Files

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const entries = [];
  // A folder is listed a batch at a time.
  for (let batch; (batch = await new Promise((ok, no) => reader.readEntries(ok, no))).length; ) {
    entries.push(...batch);
  }
  entries.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(filesIn))).flat();
}

async function isCopy(file, other) {
  if (file.size !== other.size || !file.size) return false;
  const [a, b] = (await Promise.all([file.arrayBuffer(), other.arrayBuffer()])).map((x) => new Uint8Array(x));
  return a.every((byte, at) => byte === b[at]);
}

// The list that is shown is the list that is sent, however its files came.
function takeFiles(input) {
  const { mostBytes, mostFiles } = input.dataset;
  let files = [];
  let adding = Promise.resolve();

  function show() {
    const chosen = new DataTransfer();
    for (const file of files) chosen.items.add(file);
    input.files = chosen.files;
    one("ul.files").replaceChildren(...files.map(row));
    const isOver = files.length > mostFiles || files.reduce((sum, file) => sum + file.size, 0) > mostBytes;
    input.setCustomValidity(isOver ? `Send at most ${mostFiles} files and ${mostBytes / 1e6} MB at a time.` : "");
    input.reportValidity();
  }

  function row(file) {
    const remove = make("button", { type: "button", textContent: "Remove", ariaLabel: `Remove ${file.name}` });
    remove.addEventListener("click", () => {
      files = files.filter((each) => each !== file);
      show();
      input.focus();
    });
    const size = make("span", { className: "muted", textContent: `${Math.ceil(file.size / 1000).toLocaleString()} kB` });
    const item = make("li");
    item.append(make("span", { textContent: file.name }), size, remove);
    return item;
  }

  async function add(found) {
    const notes = [];
    try {
      for (const file of await found) {
        const copies = await Promise.all(files.map((other) => isCopy(file, other)));
        const first = files[copies.indexOf(true)];
        if (!first) files.push(file);
        else notes.push(`${file.name} is ${first.name === file.name ? "already in the list" : `a copy of ${first.name}, and is left out`}.`);
      }
    } catch {
      notes.push("Some of these could not be opened. Check the list, and add the rest again.");
    }
    one("#left-out").textContent = notes.join(" ");
    show();
  }

  const queue = (found) => (adding = adding.then(() => add(found)));
  input.addEventListener("change", () => queue([...input.files]));
  addEventListener("dragover", (event) => one(".drop").classList.toggle("over", hasFiles(event)));
  addEventListener("dragleave", () => one(".drop").classList.remove("over"));
  addEventListener("drop", (event) => {
    one(".drop").classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => (item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : item.getAsFile()));
    queue(Promise.all(found).then((each) => each.flat()));
  });
  for (const sample of all("[name=sample]")) {
    sample.addEventListener("click", () => input.setCustomValidity(""));
  }
  input.form.addEventListener("submit", (event) => (input.disabled = event.submitter?.name === "sample"));
  // On a new page, files may have been picked before this script came. On one that is gone back
  // to, a browser may put back the files of the form that was last sent from here.
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") queue([...input.files]);
  addEventListener("pageshow", () => setTimeout(show));
}

const hasFiles = (event) => event.dataTransfer.types.includes("Files");

// ---- A case

// Marks the chosen link, and brings the page's topmost mark into view.
async function settle() {
  const here = location.pathname + new URLSearchParams(location.search).get("of");
  for (const link of all("#file a[data-pane]")) {
    link.ariaCurrent = link.pathname + new URLSearchParams(link.search).get("of") === here ? "true" : null;
  }
  await one(".picture img")?.decode().catch(() => {});
  const marks = all(".paper :is(.marked, .replaced)").filter((mark) => !mark.closest("details:not([open])"));
  const [inner] = marks.map((mark) => mark.getBoundingClientRect()).sort((a, b) => a.top - b.top);
  if (!inner) return;
  const frame = one(".paper");
  const outer = frame.getBoundingClientRect();
  frame.scrollBy(
    inner.left + Math.min(inner.width, outer.width) / 2 - outer.left - outer.width / 2,
    inner.top - outer.top - Math.min(outer.height / 2, sideBySide.matches ? 200 : 70),
  );
  if (!sideBySide.matches && !one("#refusal")) scrollBy(0, Math.max(0, outer.top + 130 - innerHeight));
}

// Shows what is chosen without leaving the place in the case.
function workInPlace(putBack) {
  const address = () => location.pathname + location.search;
  let shown = address();
  let latest = 0;
  let opener = null;
  let place = 0;

  async function load(url, part = "pane") {
    const turn = ++latest;
    one("#pane").ariaBusy = "true";
    const reply = await fetch(url, { headers: { "x-pane": "yes" }, redirect: "manual" }).catch(() => null);
    const page = reply?.ok && new DOMParser().parseFromString(await reply.text(), "text/html");
    if (turn !== latest) return false;
    one("#pane").ariaBusy = null;
    // If the case has changed, the figures on the left are out of date too.
    const fresh = page && page.getElementById("pane");
    if (!fresh || (part === "pane" && fresh.dataset.revision !== one("#pane").dataset.revision)) {
      location.assign(url);
      return false;
    }
    const [picture, next] = [one(".picture img"), page.querySelector(".picture img")];
    if (picture && picture.getAttribute("src") === next?.getAttribute("src")) next.replaceWith(picture);
    one(`#${part}`).replaceWith(page.getElementById(part));
    putBack();
    return true;
  }

  async function choose(url, from, { quietly = false } = {}) {
    const isFromFile = one("#file").contains(from);
    const turner = from.closest("#sheet nav") && (from.rel ? `#sheet [rel=${from.rel}]` : "#sheet select");
    if (isFromFile) [opener, place] = [from, scrollY];
    if (!(await load(url, from.dataset.pane || "pane"))) return;
    history[turner || quietly ? "replaceState" : "pushState"](null, "", url);
    shown = address();
    if (turner) (one(turner) ?? one(".paper")).focus();
    else if (!quietly) arrive();
    settle();
  }

  function arrive() {
    scrollTo(0, one("#panel") ? 0 : place);
    (one("#panel") ?? opener)?.focus({ preventScroll: true });
  }

  addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const [link, record] = [event.target.closest("a[data-pane]"), event.target.closest("[data-shows]")];
    if (link) {
      event.preventDefault();
      choose(link.getAttribute("href"), link);
    } else if (record && !record.parentNode.open && sideBySide.matches) {
      choose(record.dataset.shows, record, { quietly: true });
    }
  });
  addEventListener("submit", (event) => {
    if (!("pane" in event.target.dataset)) return;
    event.preventDefault();
    choose(`${event.target.action}?${new URLSearchParams(new FormData(event.target))}`, event.target);
  });
  addEventListener("keydown", (event) => event.key === "Escape" && one(".close")?.click());
  addEventListener("popstate", async () => {
    if (address() === shown || !(await load(location.href))) return;
    shown = address();
    arrive();
    settle();
  });
  settle();
}

// Saving one form loads the page again. The case stays as it was scrolled and unfolded, and so
// does what is typed in its other forms. Returns the function that puts that text back.
function keepPlace(file) {
  const last = JSON.parse(sessionStorage.getItem("place") ?? "{}");
  const { scroll = 0, records = Infinity, open = [], drafts = {} } = last.url === file.dataset.url ? last : {};
  const fields = () => all("[data-form] :is(input:not([type=hidden], [type=radio]), textarea, select)");
  const keyOf = (field) => `${field.form.dataset.form} ${field.name}`;
  const recordsTop = () => one("#records")?.getBoundingClientRect().top - file.getBoundingClientRect().top;
  const putBack = () => fields().forEach((field) => (field.value = drafts[keyOf(field)] ?? field.value));

  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  if (!location.hash) file.scrollTop = scroll;
  // The decision above the records grows and shrinks with what is saved.
  if (!location.hash && scroll && records < file.clientHeight) file.scrollTop += recordsTop() - records;
  putBack();
  addEventListener("input", ({ target }) => fields().includes(target) && (drafts[keyOf(target)] = target.value));
  addEventListener("submit", ({ target }) => {
    for (const field of fields()) if (field.form === target) delete drafts[keyOf(field)];
  });
  addEventListener("pagehide", () => {
    const open = all("#file details[open][id]").map(({ id }) => id);
    const place = { url: file.dataset.url, scroll: file.scrollTop, records: recordsTop() || undefined, open, drafts };
    const isLeaving = one("form.account")?.ariaBusy === "true";
    sessionStorage.setItem("place", JSON.stringify(isLeaving ? {} : place));
  });
  return putBack;
}

// A file that is dropped beside its place must not make the browser leave the page for it.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => hasFiles(event) && event.preventDefault());
sendOnce();
all("[data-live]").forEach(follow);
all("input[type=file]").forEach(takeFiles);
if (one("#file")) workInPlace(keepPlace(one("#file")));
(one("#refusal") ?? one("#panel"))?.focus();
