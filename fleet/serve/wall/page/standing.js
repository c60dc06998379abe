// How a host's facts are put in words.

export const session = { name: null };

export const isYours = (place) => place.lease === "person" && place.holder === session.name;

export const isLive = (place) =>
  place.state === "connected" && place.protocol !== "ssh" && !place.hidden;

/** What most needs saying: a tone for its colour, a word for its badge, and a line of detail. */
export function standing(place) {
  const holder = place.holder?.replace(/, process \d+/, "");
  if (place.lease === "person") {
    const badge = isYours(place) ? "yours" : "person";
    const detail = isYours(place) ? "You have it" : `Taken by ${holder}`;
    return { tone: "person", badge, detail: detail + (place.outcome === "yielded" ? " · yielded" : "") };
  }
  if (place.step || place.lease === "held") {
    const detail = [place.step, holder].filter(Boolean).join(" · ");
    return { tone: "busy", badge: place.step ? "running" : "leased", detail };
  }
  if (place.problem) return { tone: "trouble", badge: "no link", detail: place.problem };
  if (place.queued) return { tone: "idle", badge: "queued", detail: "Waiting for its turn" };
  if (place.outcome === "ok") return { tone: "ok", badge: "ok", detail: "Last run succeeded" };
  if (place.outcome) {
    const tone = ["yielded", "skipped"].includes(place.outcome) ? "idle" : "trouble";
    return { tone, badge: place.outcome, detail: place.cause ?? "" };
  }
  const linked = place.state === "closed" ? "" : ` · ${place.state}`;
  return { tone: "idle", badge: place.protocol.toUpperCase(), detail: `Free${linked}` };
}

/** Why there is no live picture, or nothing if there is one. */
export function absence(place) {
  if (place.protocol === "ssh") return "SSH host: no screen";
  if (place.hidden) return "Looking is not allowed";
  if (place.state === "connected") return "";
  if (place.problem) return "Cannot connect";
  if (place.state === "connecting" || (place.own && place.protocol === "vnc")) return "Connecting…";
  return place.protocol === "rdp" ? "RDP: not connected" : "Not connected";
}
