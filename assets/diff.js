// @ts-check
// Loads a diff's files on demand, and lets a person comment on its lines. Without this file each file has a link.

const TIMEOUT_MS = 60000;
const FORM = "send-back";
const FIELDS = /** @type {const} */ (["file", "line", "side", "code", "text"]);
const LONGEST_QUOTE = 300;
const LINE = "p[data-old], p[data-new]";

/** @typedef {Record<typeof FIELDS[number], string>} Draft */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function create(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(parent, selector) {
  return [...parent.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/**
 * The diff, while its lines can get comments.
 * @returns {HTMLElement | undefined}
 */
function commentable() {
  return document.getElementById(FORM) ? all(document, ".changes[data-task]")[0] : undefined;
}

/**
 * Replaces a "Show" link by the lines that it leads to.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function load(link) {
  const file = link.parentElement;
  if (link.ariaBusy || !file) return;
  link.ariaBusy = "true";
  link.textContent = "Loading…";
  let trouble = "The worker does not answer.";
  try {
    const response = await fetch(link.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const content = all(page, ".changes .file > :not(summary)");
    if (response.ok && content.length) {
      const hadFocus = document.activeElement === link;
      link.replaceWith(...content);
      prepareLines(file);
      if (hadFocus) content[0].focus({ preventScroll: true });
      return;
    }
    trouble = page.querySelector(".banner.failed:not([hidden])")?.textContent ?? `Error ${response.status}.`;
  } catch {
    // The link says so below.
  }
  link.ariaBusy = null;
  link.textContent = `${trouble} Try again`;
}

/**
 * Makes each block of lines one tab stop, and moves the drafts for these lines under them.
 * @param {HTMLElement} parent
 * @returns {void}
 */
function prepareLines(parent) {
  const root = commentable();
  if (!root) return;
  for (const block of all(parent, ".diff")) {
    block.tabIndex = 0;
    block.role = "group";
    block.ariaLabel = "Changed lines. The arrow keys choose one, and Enter comments on it.";
  }
  for (const box of all(root, ".drafts > .comment")) {
    const draft = draftIn(box);
    const file = all(root, ".file").find((file) => file.dataset.path === draft.file);
    const row = file && all(file, LINE).find((row) => row.dataset[draft.side] === draft.line);
    if (row && draftFor(row).code === draft.code) {
      row.after(box);
      file.setAttribute("open", "");
    }
  }
}

/**
 * @param {HTMLElement} row
 * @returns {Draft}
 */
function draftFor(row) {
  const side = row.dataset.new ? "new" : "old";
  const file = row.closest(".file")?.getAttribute("data-path") ?? "";
  const code = [...(row.textContent ?? "").replace(/␍$/, "")].slice(0, LONGEST_QUOTE).join("");
  return { file, line: row.dataset[side] ?? "", side, code, text: "" };
}

/**
 * @param {HTMLElement} box
 * @returns {Draft}
 */
function draftIn(box) {
  /** @type {(name: string) => string} */
  const value = (name) => /** @type {HTMLInputElement} */ (box.querySelector(`[name=comment_${name}]`)).value;
  return /** @type {Draft} */ (Object.fromEntries(FIELDS.map((name) => [name, value(name)])));
}

/**
 * @param {Draft} draft
 * @returns {HTMLElement}
 */
function commentBox(draft) {
  const fields = FIELDS.map((name) => {
    const field = name === "text" ? create("textarea", {}) : create("input", { type: "hidden" });
    field.setAttribute("form", FORM);
    return Object.assign(field, { name: `comment_${name}`, value: draft[name] });
  });
  const place = `${draft.file}, ${draft.side === "old" ? "removed " : ""}line ${draft.line}`;
  const remove = create("button", { type: "button", ariaLabel: `Remove the comment on ${place}` }, "Remove");
  const box = create("aside", { className: "comment" }, create("label", {}, `Comment on ${place}`, ...fields), remove);
  box.dataset.noDraft = "";
  remove.addEventListener("click", () => close(box));
  return box;
}

/**
 * @param {HTMLElement} row
 * @returns {void}
 */
function comment(row) {
  if (!row.nextElementSibling?.matches(".comment")) row.after(commentBox(draftFor(row)));
  row.nextElementSibling?.querySelector("textarea")?.focus();
}

/**
 * @param {Element} box
 * @returns {void}
 */
function close(box) {
  focusLine(box.previousElementSibling);
  box.remove();
  save();
}

/**
 * @param {Element | null | undefined} row
 * @returns {void}
 */
function focusLine(row) {
  if (!(row instanceof HTMLElement)) return;
  row.tabIndex = -1;
  row.focus();
}

/** @returns {void} */
function save() {
  const root = commentable();
  if (!root) return;
  const drafts = all(root, ".comment").map(draftIn).filter((draft) => draft.text.trim());
  try {
    if (drafts.length) localStorage.setItem(`comments-${root.dataset.task}`, JSON.stringify(drafts));
    else localStorage.removeItem(`comments-${root.dataset.task}`);
  } catch {
    // Without storage, the drafts last as long as the page.
  }
}

/**
 * @param {HTMLElement} root
 * @returns {Draft[]}
 */
function storedDrafts(root) {
  try {
    return JSON.parse(localStorage.getItem(`comments-${root.dataset.task}`) ?? "[]");
  } catch {
    return [];
  }
}

/**
 * The filter, the button that folds everything, and the hint about comments.
 * @param {HTMLElement} root
 * @returns {HTMLElement}
 */
function tools(root) {
  const [files, entries] = [all(root, ".file"), all(root, ".index li")];
  const filter = create("input", { type: "search", placeholder: "Filter files", ariaLabel: "Filter files" });
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    files.forEach((file, at) => (file.hidden = entries[at].hidden = !file.dataset.path?.toLowerCase().includes(wanted)));
  });
  const fold = create("button", { type: "button" }, "Fold all");
  fold.addEventListener("click", () => files.forEach((file) => file.removeAttribute("open")));
  const hint = create("p", { className: "hint" }, "Select a line's number to comment on it. Comments go with Send back.");
  return create("div", { className: "tools" }, ...(files.length > 1 ? [filter, fold] : []), hint);
}

/**
 * Sets up a diff that the page came with, or that a refresh has brought.
 * @returns {void}
 */
function prepare() {
  for (const root of all(document, ".changes[data-static]")) {
    if (root.querySelector(":scope > .layout") && !root.querySelector(":scope > .tools")) root.prepend(tools(root));
    if (root !== commentable() || root.querySelector(":scope > .drafts")) continue;
    // A draft waits here while its line is not loaded, or no longer exists.
    root.prepend(create("section", { className: "drafts", ariaLabel: "Comments" }, ...storedDrafts(root).map(commentBox)));
    prepareLines(root);
  }
}

/** @returns {void} */
function openLinkedFile() {
  document.getElementById(location.hash.slice(1))?.closest(".changes .file")?.setAttribute("open", "");
}

document.addEventListener("toggle", ({ target }) => {
  if (!(target instanceof HTMLDetailsElement && target.matches(".changes .file"))) return;
  const link = target.querySelector(":scope > summary + a.more");
  if (target.open && link instanceof HTMLAnchorElement) load(link);
}, true);

document.addEventListener("click", (event) => {
  const target = event.target;
  if (!(target instanceof HTMLElement && target.closest(".changes")) || event.ctrlKey || event.metaKey) return;
  if (target instanceof HTMLAnchorElement && target.matches(".more")) {
    event.preventDefault();
    load(target);
  } else if (target.matches(LINE) && commentable()) {
    comment(target);
  } else if (target.closest(".index a")) {
    setTimeout(openLinkedFile);
  }
});

document.addEventListener("keydown", (event) => {
  const target = event.target;
  if (!(target instanceof HTMLElement && commentable()) || event.ctrlKey || event.metaKey || event.altKey) return;
  const [box, block] = [target.closest(".changes .comment"), target.closest(".changes .diff")];
  if (box) {
    if (event.key !== "Escape") return;
    if (box.querySelector("textarea")?.value.trim()) focusLine(box.previousElementSibling);
    else close(box);
  } else if (block && ["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) {
    event.preventDefault();
    const rows = all(block, LINE);
    const at = rows.indexOf(target);
    if (at < 0) focusLine(rows.find((row) => row.className) ?? rows[0]);
    else if (event.key === "Enter") comment(target);
    else focusLine(rows[at + (event.key === "ArrowDown" ? 1 : -1)]);
  }
});

document.addEventListener("input", ({ target }) => {
  if (target instanceof Element && target.closest(".changes .comment")) save();
});

// The form gets this event once the worker has taken it.
document.addEventListener("sent", ({ target }) => {
  if (target !== document.getElementById(FORM)) return;
  all(document, ".changes .comment").forEach((box) => box.remove());
  save();
}, true);

addEventListener("hashchange", openLinkedFile);
new MutationObserver(prepare).observe(document.body, { childList: true, subtree: true });
prepare();
openLinkedFile();
