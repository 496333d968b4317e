// @ts-check
// Keeps a page current. Without this file every page and button still works.

const REFRESH_MS = 3000;
const TIMEOUT_MS = 15000;

/**
 * Makes `shown` look like `fresh`, keeping focus, typed text and what was unfolded.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown instanceof HTMLTextAreaElement) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  const wanted = new Set(children.map(key));
  [...shown.childNodes].filter((child) => !wanted.has(key(child))).forEach((child) => child.remove());
  let next = shown.firstChild;
  for (const child of children) {
    if (next && key(next) === key(child)) {
      update(next, child);
      next = next.nextSibling;
    } else {
      shown.insertBefore(child, next);
    }
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/**
 * Nodes with different ids never stand in for each other, so a draft stays with its question.
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * @param {string} trouble
 * @returns {void}
 */
function warn(trouble) {
  const banner = document.getElementById("offline");
  if (!banner) return;
  banner.textContent = `${trouble} This page is as it was at ${updatedAt.toLocaleTimeString()}.`;
  banner.hidden = false;
}

/** @returns {Promise<void>} */
async function refresh() {
  if (document.hidden || !document.querySelector("main[data-live]")) return;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) return warn("The token has changed; agent-worker status prints the new link.");
    if (!response.ok) return warn(`The worker answers with error ${response.status}.`);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = fresh.title;
    update(document.body, fresh.body);
    updatedAt = new Date();
  } catch {
    warn("The worker does not answer.");
  }
}

/** @returns {void} */
function keepRefreshing() {
  setTimeout(() => refresh().then(keepRefreshing), REFRESH_MS);
}

let updatedAt = new Date();
keepRefreshing();
document.addEventListener("visibilitychange", refresh);

document.addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  const isSend = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (isSend && event.target instanceof HTMLTextAreaElement) event.target.form?.requestSubmit();
});
