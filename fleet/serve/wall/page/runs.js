// The list of runs.

import { byId, element, fromTemplate } from "./dom.js";

const ORDER = ["ok", "yielded", "failed", "unreachable", "unknown", "skipped", "unfinished"];

let listed = [];

export function showRuns(runs = listed) {
  listed = runs;
  const isGoing = (run) => run.state === "running";
  const ordered = [...runs.filter(isGoing), ...runs.filter((run) => !isGoing(run))];
  byId("runs").replaceChildren(...ordered.map(item));
  byId("no-runs").hidden = runs.length > 0;
}

setInterval(() => listed.some((run) => run.state === "running") && showRuns(), 1000);

function item(run) {
  const made = fromTemplate("run");
  const part = (name) => made.querySelector(`.${name}`);
  const clock = new Date(run.started * 1000).toLocaleTimeString([], { hourCycle: "h23" });
  made.dataset.state = run.state;
  made.title = `${run.name}\nRun ${run.run}`;
  part("name").textContent = run.name;
  part("took").textContent = took(run);
  part("origin").textContent = `${clock} · ${run.caller} · ${run.pattern}`;
  for (const status of ORDER.filter((each) => run.summary[each])) {
    const share = element("span", status);
    share.style.flexGrow = run.summary[status];
    part("meter").append(share);
    const word = status === "unfinished" && run.state === "running" ? "to go" : status;
    part("summary").append(element("span", status, `${run.summary[status]} ${word}`));
  }
  return made;
}

function took(run) {
  if (run.state !== "running" && !run.ended) return run.state;
  const seconds = Math.max(0, (run.ended ?? Date.now() / 1000) - run.started);
  if (seconds >= 120) return `${Math.round(seconds / 60)} min`;
  return `${seconds.toFixed(seconds < 10 && run.ended ? 1 : 0)} s`;
}
