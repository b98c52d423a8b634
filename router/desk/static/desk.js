// Comforts only: every page works without this script.
"use strict";

const POLL_MS = 600;
const RETRY_MS = 3000;

// Swaps in the tree that the server renders, until the case stops or the session ends.
async function follow(tree) {
  let shown = "";
  for (;;) {
    let pause = POLL_MS;
    try {
      const reply = await fetch(tree.dataset.live, { redirect: "manual" });
      if (reply.status >= 500) throw new Error(reply.statusText);
      if (reply.status !== 200) return location.reload();
      const html = await reply.text();
      if (html !== shown) tree.innerHTML = shown = html;
      tree.classList.remove("offline");
    } catch {
      tree.classList.add("offline");
      pause = RETRY_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// Files that are dropped anywhere on the page join those already chosen.
function takeFiles(input) {
  const zone = input.closest(".drop");
  const most = Number(input.dataset.mostBytes);
  input.addEventListener("change", () => {
    const files = [...input.files];
    const items = files.map(({ name }) => Object.assign(document.createElement("li"), { textContent: name }));
    document.querySelector(".chosen").replaceChildren(...items);
    const bytes = files.reduce((sum, file) => sum + file.size, 0);
    input.setCustomValidity(bytes > most ? `Together these are over ${most / 1e6} MB. Choose fewer.` : "");
    input.reportValidity();
  });
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    zone.classList.remove("over");
    const all = new DataTransfer();
    for (const file of [...input.files, ...event.dataTransfer.files]) all.items.add(file);
    input.files = all.files;
    input.dispatchEvent(new Event("change"));
  });
}

// A double click must not start two cases, or be told that it conflicts with itself.
function sendOnce(form) {
  const status = form.querySelector("[data-sending]");
  const setBusy = (busy) => {
    form.ariaBusy = String(busy);
    if (status) status.textContent = busy ? status.dataset.sending : "";
  };
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy === "true") event.preventDefault();
    setBusy(true);
  });
  form.addEventListener("input", () => setBusy(false));
  addEventListener("pageshow", () => setBusy(false));
}

document.querySelectorAll("[data-live]").forEach(follow);
document.querySelectorAll("input[type=file]").forEach(takeFiles);
document.querySelectorAll("form[method=post]").forEach(sendOnce);
