// @ts-check
// Keeps a page current, keeps what was typed, and sends each form once.
// Without this file every page and button still works.
//
// What a page can declare:
// - `main[data-live]`: the page is refreshed.
// - `[data-static][id]`: a refresh leaves it alone while its id stays, and lists the id in `X-Have`.
// - `[data-static][data-was]`: in a refresh, the new id of an element that stays as it is.
// - `[data-pending]`: something is still being read, so the next refresh comes soon.
// - `input[name=version]`: a refresh never changes it, and says that the page has changed instead.
// - `form[data-confirm]`: the question to ask before sending.
// - `[data-no-draft]`: the fields in it are not saved as drafts.
// A form gets the event `sent` once the worker has accepted it.

const REFRESH_MS = 3000;
const PENDING_REFRESH_MS = 300;
const TIMEOUT_MS = 15000;
const ACTION_TIMEOUT_MS = 300000;
/** A second click this soon and this near is part of a double click. */
const DOUBLE_CLICK_MS = 800;
const DOUBLE_CLICK_PIXELS = 30;
/** A button that has just appeared or moved ignores clicks for this long. */
const SETTLE_MS = 600;
const BUTTONS = "form[method=post] button";
const CLOSED = "This has closed, or is no longer listed here.";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */
/** @typedef {{page: string, about: string, value: string, isText: boolean}} Draft */
/** @typedef {{at: number, x: number, y: number}} Click */

let updatedAt = new Date();
let isSending = false;
/** @type {{x: number, y: number} | null} */
let mouse = null;
/** @type {Click | null} */
let lastClick = null;
/** @type {WeakMap<Element, number>} */
const movedAt = new WeakMap();

// Storage that lasts as long as the tab. A browser may refuse it, and the page works without.

/**
 * @param {string} name
 * @returns {any}
 */
function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {void}
 */
function remember(name, value) {
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch (error) {
    console.warn(`${name} will not outlast this page`, error);
  }
}

// Drafts

/**
 * @param {ParentNode} root
 * @returns {Field[]}
 */
function fieldsIn(root) {
  const all = /** @type {Field[]} */ ([...root.querySelectorAll("textarea, select, input")]);
  return all.filter((field) => !["hidden", "password", "file", "submit", "button"].includes(field.type));
}

/**
 * @param {Field} field
 * @returns {field is HTMLInputElement}
 */
function isTick(field) {
  return field.type === "checkbox" || field.type === "radio";
}

/**
 * A form's address names the thing that it acts on, so a draft never moves to another.
 * @param {Field} field
 * @returns {string | null}
 */
function draftKey(field) {
  if (field.form?.getAttribute("method") !== "post" || field.closest("[data-no-draft]")) return null;
  return [field.form.getAttribute("action"), field.name, field.id, isTick(field) ? field.value : ""].join(" ");
}

/** @returns {Record<string, Draft>} */
function drafts() {
  return recall("drafts") ?? {};
}

/**
 * @param {Field[]} fields
 * @returns {void}
 */
function saveDrafts(fields) {
  const all = drafts();
  for (const field of fields) {
    const name = draftKey(field);
    if (!name) continue;
    const about = field.closest("article, main")?.querySelector("h1, h3")?.textContent ?? "";
    const isText = !isTick(field) && !(field instanceof HTMLSelectElement);
    if (isText && !isTyped(field)) delete all[name];
    else all[name] = { page: location.pathname, about, isText, value: isTick(field) ? `${field.checked}` : field.value };
  }
  remember("drafts", all);
}

/**
 * @param {(string | null)[]} names
 * @returns {void}
 */
function dropDrafts(names) {
  remember("drafts", Object.fromEntries(Object.entries(drafts()).filter(([name]) => !names.includes(name))));
}

/**
 * @param {Field} field
 * @returns {boolean}
 */
function isTyped(field) {
  return !(field instanceof HTMLSelectElement) && !isTick(field) && field.value !== field.defaultValue;
}

/**
 * Puts drafts back in their fields, and shows the texts whose field has gone.
 * @returns {void}
 */
function restoreDrafts() {
  const [all, fields] = [drafts(), fieldsIn(document)];
  for (const field of fields) {
    const draft = all[draftKey(field) ?? ""];
    if (!draft || isTyped(field)) continue;
    if (isTick(field)) field.checked = draft.value === "true";
    else if (draft.isText || [...field.querySelectorAll("option")].some((option) => option.value === draft.value)) {
      field.value = draft.value;
      if (draft.isText) field.closest("details")?.setAttribute("open", "");
    }
  }
  const placed = new Set(fields.map(draftKey));
  for (const [name, draft] of Object.entries(all)) {
    const id = `kept ${name}`;
    if (placed.has(name)) document.getElementById(id)?.remove();
    else if (draft.isText && draft.page === location.pathname && !document.getElementById(id)) {
      const kept = element("div", "", "banner paused");
      const discard = element("button", "Discard");
      discard.addEventListener("click", () => {
        dropDrafts([name]);
        kept.remove();
      });
      kept.id = id;
      kept.append(element("strong", draft.about), element("p", `${CLOSED} You had typed:`), element("pre", draft.value), discard);
      document.getElementById("notices")?.append(kept);
    }
  }
}

/**
 * @param {string} tag
 * @param {string} text
 * @param {string} [className]
 * @returns {HTMLElement}
 */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Refreshing

/**
 * Makes `shown` look like `fresh`, keeping focus, typed text and what was unfolded.
 * @param {Node} shown
 * @param {Node} fresh
 * @param {Element | null} pointed The button under the mouse.
 * @returns {void}
 */
function update(shown, fresh, pointed) {
  if (shown.isEqualNode(fresh) || shown instanceof HTMLTextAreaElement) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("[data-static][id]")) return;
  if (shown.matches("input[name=version]")) {
    return compareVersion(shown, fresh.getAttribute("value"));
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }

  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const child of shown.childNodes) {
    if (!unmatched.get(key(child))?.push(child)) unmatched.set(key(child), [child]);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, old: unmatched.get(key(child))?.shift() }));
  const gone = new Set([...unmatched.values()].flat());
  gone.forEach((child) => retire(child, pointed));
  let next = shown.firstChild;
  for (const { child, old } of pairs) {
    while (next && gone.has(next)) next = next.nextSibling;
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? child, next);
    if (old) update(old, child, pointed);
  }
}

/**
 * Offers a reload if the version in a form is no longer the current one.
 * @param {Element} field
 * @param {string | null} current
 * @returns {void}
 */
function compareVersion(field, current) {
  if (field.getAttribute("value") !== current) document.getElementById("changed")?.removeAttribute("hidden");
}

/**
 * Nodes stand in for each other only if they are about the same thing.
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const names = ["id", "action", "formaction", "name", "data-note", ...(node.matches("button") ? ["value"] : [])];
  return [node.nodeName, ...names.map((name) => node.getAttribute(name))].join(" ");
}

/**
 * Removes what the worker no longer shows, unless it holds typed text or the button under the mouse.
 * @param {ChildNode} node
 * @param {Element | null} pointed
 * @returns {void}
 */
function retire(node, pointed) {
  if (!(node instanceof Element)) return node.remove();
  if (node.matches("[data-note=refused]")) return;
  const fields = fieldsIn(node).filter((field) => isTyped(field) && !field.closest("[data-no-draft]"));
  const held = [...fields, ...(pointed && node.contains(pointed) ? [pointed] : [])];
  if (held.length === 0) return node.remove();
  for (const other of node.querySelectorAll("article[id], li[id]")) {
    if (!held.some((part) => other.contains(part))) other.remove();
  }
  for (const part of held) {
    const form = part.closest("form");
    if (form && !form.closest("header")) note(form, "closed", fields.length > 0 ? `${CLOSED} Your text is kept.` : CLOSED);
  }
}

/**
 * Says something at the end of a form, where it moves none of the form's controls.
 * @param {HTMLFormElement} form
 * @param {"closed" | "refused"} kind
 * @param {string} text
 * @returns {void}
 */
function note(form, kind, text) {
  const shown = form.querySelector(`[data-note=${kind}]`) ?? form.appendChild(element("p", "", "banner failed"));
  shown.setAttribute("data-note", kind);
  shown.setAttribute("role", "alert");
  if (shown.textContent !== text) shown.textContent = text;
}

/**
 * Updates the page so that the button under the mouse, or else the field in use, stays where it is.
 * @param {Document} fresh
 * @returns {void}
 */
function show(fresh) {
  const pointed = (mouse && document.elementFromPoint(mouse.x, mouse.y)?.closest(BUTTONS)) ?? null;
  const focused = document.activeElement;
  const anchor = pointed ?? (focused?.matches("textarea, input") ? focused : null);
  const top = anchor?.getBoundingClientRect().top ?? 0;
  const places = new Map([...document.querySelectorAll(BUTTONS)].map((button) => [button, place(button)]));

  const room = document.documentElement.style;
  room.paddingTop = room.minHeight = "";
  document.title = fresh.title;
  for (const part of fresh.querySelectorAll("[data-static][data-was]")) {
    document.getElementById(part.getAttribute("data-was") ?? "")?.setAttribute("id", part.id);
  }
  update(document.body, fresh.body, pointed);
  restoreDrafts();
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });

  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (shift !== 0) {
    const wanted = scrollY + shift;
    if (wanted < 0) room.paddingTop = `${-wanted}px`;
    else room.minHeight = `${wanted + innerHeight}px`;
    scrollTo(scrollX, Math.max(wanted, 0));
  }
  for (const button of document.querySelectorAll(BUTTONS)) {
    const [before, after] = [places.get(button), place(button)];
    if (!before || Math.hypot(before.x - after.x, before.y - after.y) > 4) movedAt.set(button, Date.now());
  }
}

/**
 * @param {Element} button
 * @returns {DOMRect}
 */
function place(button) {
  return button.getBoundingClientRect();
}

/**
 * @param {string} trouble Empty once it is over.
 * @returns {void}
 */
function warn(trouble) {
  const banner = document.getElementById("offline");
  if (!banner) return;
  banner.textContent = trouble && `${trouble} This page is as it was at ${updatedAt.toLocaleTimeString()}.`;
  banner.hidden = !trouble;
}

/**
 * @param {Response} response
 * @returns {Promise<Document>}
 */
async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @returns {string} */
function staticIds() {
  return [...document.querySelectorAll("main [data-static][id]")].map((part) => part.id).join(",");
}

/** @returns {Promise<void>} */
async function refresh() {
  if (document.hidden || isSending || !document.querySelector("main[data-live]")) return;
  try {
    const have = staticIds();
    const response = await fetch(location.href, { headers: { "X-Have": have }, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.status === 401) return warn("The token has changed; agent-worker status prints the new link.");
    if (!response.ok) return warn(`The worker answers with error ${response.status}.`);
    const fresh = await pageOf(response);
    if (isSending || have !== staticIds()) return;
    show(fresh);
    updatedAt = new Date();
    warn("");
  } catch {
    warn("The worker does not answer.");
  }
}

/** @returns {void} */
function keepRefreshing() {
  const isPending = document.querySelector("[data-pending]") && document.getElementById("offline")?.hidden;
  setTimeout(() => refresh().then(keepRefreshing), isPending ? PENDING_REFRESH_MS : REFRESH_MS);
}

// Sending

/**
 * Sends a form without leaving the page, so that a refusal loses nothing. Success loads the next page.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<void>}
 */
async function send(form, button) {
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, `${value}`]));
  setSending(true);
  try {
    const signal = AbortSignal.timeout(ACTION_TIMEOUT_MS);
    const response = await fetch(address, { method: "POST", body, headers: { Accept: "text/html" }, signal });
    if (response.ok || response.redirected) {
      dropDrafts(fieldsIn(document).filter((field) => field.form === form).map(draftKey));
      form.dispatchEvent(new Event("sent", { bubbles: true }));
      form.reset();
      if (!response.redirected) show(await pageOf(response));
      else if (response.url === location.href.split("#")[0]) return location.reload();
      else return location.assign(response.url);
    } else {
      const page = await pageOf(response);
      const why = (page.querySelector("main .banner.failed") ?? page.body).textContent;
      note(form, "refused", why || `The worker answers with error ${response.status}.`);
      if (response.status === 409) checkVersion(form);
    }
  } catch {
    note(form, "refused", "The worker did not answer. Look whether it took effect before you try again.");
  }
  setSending(false);
}

/**
 * A refresh does not read the diff again, so after a refusal the page's JSON is asked.
 * @param {HTMLFormElement} form
 * @returns {Promise<void>}
 */
async function checkVersion(form) {
  const field = form.querySelector("input[name=version]");
  if (!field) return;
  try {
    const response = await fetch(`/api${location.pathname}`, { signal: AbortSignal.timeout(ACTION_TIMEOUT_MS) });
    if (response.ok) compareVersion(field, (await response.json()).version);
  } catch {
    // The refusal is shown all the same.
  }
}

/**
 * @param {boolean} value
 * @returns {void}
 */
function setSending(value) {
  isSending = value;
  document.documentElement.classList.toggle("sending", value);
}

/**
 * Whether a click was meant for something else: the control of an earlier click, or one that was here a moment ago.
 * @param {MouseEvent} event
 * @param {Element} control
 * @returns {boolean}
 */
function isStray(event, control) {
  // A click made with the keyboard goes to the focus, which never passes to another control.
  if (event.detail === 0) return false;
  /** @type {Click | null} */
  const sent = recall("click");
  const isRepeat =
    sent !== null &&
    (event.detail > 1 || Date.now() - sent.at < DOUBLE_CLICK_MS) &&
    Math.hypot(event.clientX - sent.x, event.clientY - sent.y) < DOUBLE_CLICK_PIXELS;
  return isRepeat || Date.now() - (movedAt.get(control) ?? 0) < SETTLE_MS;
}

document.addEventListener(
  "click",
  (event) => {
    const control = event.target instanceof Element ? event.target.closest("button, a, summary") : null;
    lastClick = event.detail > 0 ? { at: Date.now(), x: event.clientX, y: event.clientY } : null;
    if (!control || !isStray(event, control)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

// On the window, so that a page's own script can add fields or cancel first.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !(form instanceof HTMLFormElement) || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (isSending || (question && !confirm(question))) return;
  remember("click", lastClick);
  send(form, event.submitter);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  const [target, isSend] = [event.target, event.ctrlKey || event.metaKey];
  if (event.repeat && (isSend || !(target instanceof HTMLTextAreaElement))) event.preventDefault();
  else if (isSend && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
});

document.addEventListener("input", (event) => {
  // Choosing one radio button clears another, which gets no event.
  saveDrafts(fieldsIn(document).filter((field) => field === event.target || (field.type === "radio" && field.form === /** @type {Field} */ (event.target).form)));
});

document.addEventListener("pointermove", (event) => {
  mouse = event.pointerType === "mouse" ? { x: event.clientX, y: event.clientY } : null;
});
document.documentElement.addEventListener("pointerleave", () => (mouse = null));
document.querySelector("#changed button")?.addEventListener("click", () => location.reload());
document.addEventListener("visibilitychange", refresh);
addEventListener("pageshow", () => setSending(false));

restoreDrafts();
keepRefreshing();
