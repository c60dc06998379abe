// Text only ever enters the page through textContent, so no host's name can become markup.

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function element(tag, className, text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Changes nothing if the children are already these. */
export function setChildren(parent, children) {
  const present = parent.children;
  if (present.length === children.length && children.every((each, at) => present[at] === each)) {
    return;
  }
  parent.replaceChildren(...children);
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
