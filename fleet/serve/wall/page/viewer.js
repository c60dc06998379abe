// One host's live screen.

import { byId, setText } from "./dom.js";
import { passInput } from "./input.js";
import { send } from "./link.js";
import { absence, isLive, isYours, standing } from "./standing.js";

const dialog = byId("viewer");
const canvas = byId("screen");

let place = null;
/** Of the picture on the canvas. Without one there is nothing to aim at, and no input is sent. */
let epoch = null;
let opening = 0;
let clickedSinceOpening = false;

const gesture = (fields) => place && epoch !== null && send({ id: place.id, epoch, ...fields });
passInput(canvas, {
  send: gesture,
  isYours: () => Boolean(place) && isYours(place),
  leave: () => byId("lease").focus(),
});

export const isOpen = () => place !== null;

export function open(chosen) {
  [place, epoch] = [chosen, null];
  opening += 1;
  clickedSinceOpening = false;
  update(chosen);
  dialog.showModal();
  send({ type: "show", id: place.id });
}

export function close() {
  if (place) send({ type: "show" });
  place = null;
  dialog.close();
}

export function update(changed) {
  if (changed.id !== place?.id) return;
  place = changed;
  const { tone, detail } = standing(place);
  const pictured = isLive(place) && epoch !== null;
  const taken = place.lease === "person";
  dialog.dataset.tone = tone;
  setText(byId("viewer-name"), place.name);
  setText(byId("viewer-address"), `${place.protocol.toUpperCase()} ${place.address}`);
  setText(byId("viewer-status"), detail);
  setText(byId("lease"), taken ? "Give back" : "Take over");
  byId("lease").className = taken ? "primary" : "";
  byId("chords").hidden = !pictured;
  canvas.hidden = !pictured;
  byId("curtain").hidden = pictured;
  setText(byId("viewer-help"), pictured ? help() : "");
  showCurtain();
}

export async function paint(picture) {
  const mine = opening;
  const bitmap = await picture.decoded;
  const isWhole = bitmap.width === picture.width && bitmap.height === picture.height;
  if (mine === opening && picture.id === place?.id && (isWhole || picture.epoch === epoch)) {
    if (picture.epoch !== epoch) [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d").drawImage(bitmap, picture.x, picture.y);
    epoch = picture.epoch;
    update(place);
  }
  bitmap.close();
  send({ type: "drawn" });
}

function help() {
  return isYours(place)
    ? "No program can send input until you give it back. Shift+Esc leaves the screen."
    : "You are only watching. A click or a key on the screen takes this machine from every program.";
}

function showCurtain() {
  const offline = place.own && !place.hidden && place.state !== "connected";
  const logsOn = offline && place.protocol === "rdp" && place.state !== "connecting";
  const warning = "The wall makes no RDP logon by itself: a logon can displace the session's user.";
  setText(byId("curtain-text"), place.problem ?? (logsOn ? warning : absence(place) || "Loading…"));
  setText(byId("connect"), logsOn ? "Take over and log on" : "Try again");
  byId("connect").hidden = !(logsOn || (offline && place.problem));
}

dialog.onclose = () => dialog.open || close();
byId("close").onclick = close;
byId("lease").onclick = () =>
  send({ type: place.lease === "person" ? "give" : "take", ids: [place.id] });
byId("connect").onclick = () => send({ type: "connect", ids: [place.id] });
for (const button of byId("chords").children) {
  button.onclick = () => {
    gesture({ type: "key", key: button.dataset.key, modifiers: button.dataset.with?.split(" ") });
    gesture({ type: "modifiers" });
    canvas.focus();
  };
}

// The second half of a double click on a tile lands in here, and is not meant for the machine.
for (const type of ["mousedown", "click"]) {
  const swallow = (event) => {
    if (event.detail <= 1) clickedSinceOpening = true;
    if (!clickedSinceOpening) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  dialog.addEventListener(type, swallow, true);
}
