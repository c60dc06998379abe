"use strict";
// Everything from a machine goes in as text, never as markup.
const { texts, hosts } = JSON.parse(document.getElementById("details").textContent);
const dialog = document.querySelector("dialog");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const badge = (status) => element("span", `badge ${status}`, status);
const ifAny = (tag, className, text) => (text ? element(tag, className, text) : "");

function show(...children) {
  dialog.lastElementChild.replaceChildren(...children);
  dialog.showModal();
}

function stepRow([name, status, note, output, ms, verified]) {
  const told = [texts[name], ifAny("p", "message quiet", texts[note]), ifAny("pre", "", texts[output])];
  return element(
    "tr",
    "",
    element("td", "", badge(texts[status])),
    element("td", "", ...told),
    element("td", "quiet", verified ? "verified" : ""),
    element("td", "number", `${ms.toLocaleString("en")} ms`),
  );
}

function showHost(number) {
  const [name, status, error, hint, steps] = hosts[number];
  const body = element("tbody", "");
  for (const step of steps) body.append(stepRow(step));
  show(
    element("h2", "", texts[name], " ", badge(texts[status])),
    ifAny("p", "message", texts[error]),
    ifAny("p", "quiet", texts[hint]),
    element("table", "list", body),
  );
}

document.querySelector("main").addEventListener("click", ({ target }) => {
  const link = target.closest(".grid tbody tr")?.querySelector(".link") ?? target.closest(".link");
  const screen = target.closest(".screen");
  if (link) showHost(link.dataset.host);
  else if (screen) show(element("h2", "", screen.firstChild.alt), element("div", "screen", ...screen.cloneNode(true).children));
});

dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
  const box = dialog.getBoundingClientRect();
  if (target === dialog && (x < box.left || x > box.right || y < box.top || y > box.bottom)) dialog.close();
});

const plot = document.querySelector(".plot svg");
if (plot) {
  const lanes = plot.dataset.hosts.trim().split(" ");
  const hostAt = ({ clientY }) => {
    const box = plot.getBoundingClientRect();
    return lanes.at(Math.min(Math.max(((clientY - box.top) / box.height) * lanes.length, 0), lanes.length - 1));
  };
  plot.addEventListener("mousemove", (event) => (plot.parentNode.title = texts[hosts[hostAt(event)][0]]));
  plot.addEventListener("click", (event) => showHost(hostAt(event)));
}

const filter = document.querySelector(".filter");
if (filter && hosts.length > 12) {
  const [search, status, count] = filter.elements;
  const rows = document.querySelectorAll(".grid tbody tr");
  const apply = () => {
    const wanted = search.value.trim().toLowerCase();
    let shown = 0;
    hosts.forEach(([name, ended], number) => {
      const matches = texts[name].toLowerCase().includes(wanted) && ["", texts[ended]].includes(status.value);
      rows[number].hidden = !matches;
      shown += matches;
    });
    count.value = `${shown} of ${hosts.length} hosts`;
  };
  filter.addEventListener("input", apply);
  filter.addEventListener("submit", (event) => event.preventDefault());
  filter.hidden = false;
  apply();
}
