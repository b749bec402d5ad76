// The server draws every page. This keeps one fresh, and adds local times, keys and copying.
"use strict";

const root = document.documentElement;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (type, selector, act) =>
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) act(target, event);
  }, true);

// Theme. This runs before the first paint, so the other one never flashes.

root.classList.add("has-script");
try {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {
  // With storage blocked, the system's theme applies.
}
on("click", "#theme", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen === system ? "" : chosen;
  localStorage.setItem("theme", root.dataset.theme);
});

// Times, in the viewer's zone.

const DAY = { month: "short", day: "numeric" };
const HOUR = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const CLOCK = { ...HOUR, second: "2-digit" };
const FORMS = Object.fromEntries(
  Object.entries({
    day: DAY,
    hour: HOUR,
    clock: CLOCK,
    minute: { ...DAY, ...HOUR },
    full: { ...DAY, ...CLOCK },
    dated: { ...DAY, ...HOUR, year: "numeric" },
    zoned: { dateStyle: "medium", timeStyle: "long" },
  }).map(([name, options]) => [name, new Intl.DateTimeFormat(undefined, options)]),
);

function wordedTime(date, form) {
  const minutes = Math.floor((Date.now() - date) / 60000);
  if (form === "ago" && minutes >= 0 && minutes < 60) return minutes ? `${minutes} min ago` : "just now";
  if (["ago", "full"].includes(form) && Math.abs(minutes) > 300 * 24 * 60) return FORMS.dated.format(date);
  return (FORMS[form] ?? FORMS.minute).format(date);
}

function adapt(page) {
  for (const time of all("time", page)) {
    const date = new Date(time.dateTime);
    time.textContent = wordedTime(date, time.dataset.form);
    time.title = FORMS.zoned.format(date);
  }
  for (const column of all(".plot a", page)) {
    const title = one("title", column);
    column.ariaLabel = `${FORMS.full.formatRange(+column.dataset.from, +column.dataset.to)}\n${title.textContent}`;
    title.remove();
  }
  // The arrow keys move among steps, so that Tab can go on to the selected one's details.
  for (const row of all("[data-passed-over]", page)) row.tabIndex = -1;
}

// Refreshing. Only what differs is touched, so focus, scroll, selection and typed text stay.

function merge(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (old.tagName === "TEXTAREA") return;
  // Children pair up by id, and those without one in order among their kind.
  const keyOf = (node) => node.getAttribute?.("id") ?? node.nodeName;
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element would reset it, so the blanks between elements move instead.
  const kept = pairs.map(([mine]) => mine).filter((mine) => mine?.nodeType === Node.ELEMENT_NODE);
  let previous = null;
  for (const [mine, child] of pairs) {
    const node = mine ?? child;
    let next = previous ? previous.nextSibling : old.firstChild;
    if (node === kept[0]) {
      kept.shift();
      while (next && next !== node && next.nodeType !== Node.ELEMENT_NODE) {
        const blank = next;
        next = next.nextSibling;
        old.append(blank);
      }
    }
    if (next !== node) old.insertBefore(node, next);
    if (mine) merge(mine, child);
    previous = node;
  }
}

let request = null;
let timer = null;

function load(url, done = () => {}, failed = () => {}) {
  clearTimeout(timer);
  request?.abort();
  const began = performance.now();
  // Unlike fetch, this gives a parsed and inert document, so the policy can forbid every HTML sink.
  request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: 60000 });
  request.onload = request.onerror = request.ontimeout = ({ target }) => {
    const page = target.status === 200 && target.response;
    one("#connection").textContent = page ? "" : target.status === 401 ? "Signed out" : "Not updating";
    if (page) {
      const focused = document.activeElement;
      adapt(page);
      document.title = page.title;
      merge(one("main"), one("main", page));
      if (document.activeElement !== focused) focused.focus({ preventScroll: true });
    }
    request = null;
    schedule(performance.now() - began);
    (page ? done : failed)();
  };
  request.open("GET", url);
  request.send();
}

function refresh() {
  const { refresh: seconds, refreshUrl } = one("main").dataset;
  if (seconds && !request && !document.hidden) load(refreshUrl ?? location.href);
}

// A page that is slow to make is asked for less often.
function schedule(took = 0) {
  timer = setTimeout(refresh, Math.max(one("main").dataset.refresh * 1000, Math.min(took * 5, 30000)));
}

function visit(url, done, how = "pushState") {
  const arrive = () => {
    history[how](null, "", url);
    shown = location.pathname + location.search;
    done();
  };
  load(url, arrive, () => location.assign(url));
}

let shown = location.pathname + location.search;
addEventListener("popstate", () => {
  if (shown !== location.pathname + location.search) location.reload();
});
document.addEventListener("visibilitychange", refresh);

// Steps and filters change without leaving the page.

function revealSelectedRow() {
  const [row, rows] = [one(".row[aria-current]"), one("#rows")];
  if (!row) return;
  const [{ top, bottom }, frame] = [row.getBoundingClientRect(), rows.getBoundingClientRect()];
  if (top < frame.top || bottom > Math.min(frame.bottom, innerHeight)) rows.scrollTop += top - frame.top - 96;
}

on("click", "a[data-in-place]", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  visit(link.href, () => {
    if (!link.matches(".row")) revealSelectedRow();
    const pane = one(".pane");
    const isOutOfSight = pane.getBoundingClientRect().top > innerHeight - 200;
    if (isOutOfSight && !link.matches(".fold")) pane.scrollIntoView();
  });
});

on("change", "form[data-in-place] :is(select, [type=checkbox])", (field) => field.form.requestSubmit());

on("submit", "form[data-in-place]", (form, event) => {
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  for (const field of all("[data-sets]", form)) {
    if (field.value) query.set(field.dataset.sets, new Date(field.value).toISOString());
  }
  visit(form.action + (query.size ? `?${query}` : ""), () => closeMenus());
});

// Ticking a third run to compare lets go of another.
on("change", "[name=run]", (box) => {
  const others = all("[name=run]:checked").filter((other) => other !== box);
  if (others.length > 1) others.at(-1).checked = false;
});

// Menus, copying and the charts' readings.

function closeMenus(except) {
  for (const menu of all(".menu[open]").filter((menu) => menu !== except)) {
    if (menu.contains(document.activeElement)) one("summary", menu).focus();
    menu.open = false;
  }
}
on("click", "html", (_, event) => closeMenus(event.target.closest(".menu")));

let toastTimer = null;
on("click", "[data-copy], [data-copy-link]", (button, event) => {
  event.preventDefault();
  const copy = (copying) => {
    copying.preventDefault();
    copying.clipboardData.setData("text/plain", button.dataset.copy ?? button.href);
  };
  // navigator.clipboard is missing on plain HTTP, which is how a team's network often reaches the service.
  document.addEventListener("copy", copy);
  one("#toast").textContent = document.execCommand("copy") ? "Copied" : "The browser would not copy that";
  document.removeEventListener("copy", copy);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (one("#toast").textContent = ""), 2000);
});

const tip = Object.assign(document.createElement("div"), { id: "tip", hidden: true });
for (const type of ["pointerover", "focusin"]) {
  on(type, ".plot a", (column) => {
    const { left, right, top } = column.getBoundingClientRect();
    Object.assign(tip, { textContent: column.ariaLabel, hidden: false });
    const fitsRight = right + tip.offsetWidth + 16 < innerWidth;
    const x = fitsRight ? right + 8 : Math.max(left - tip.offsetWidth - 8, 8);
    tip.style.translate = `${x + scrollX}px ${top + scrollY}px`;
  });
}
for (const type of ["pointerout", "focusout"]) on(type, ".plot a", () => (tip.hidden = true));

// Keys.

function moveAmongRows(by) {
  const rows = all("[data-row]");
  const current = rows.includes(document.activeElement) ? document.activeElement : one(".row[aria-current]");
  const row = rows[current ? rows.indexOf(current) + by : 0];
  row?.focus();
  if (row?.matches(".row")) visit(row.href, () => {}, "replaceState");
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Escape") return closeMenus();
  if (target.matches("textarea, select, input:not([type=checkbox])")) return;
  const onRow = target.matches("[data-row]");
  if (key === "j" || (onRow && key === "ArrowDown")) moveAmongRows(1);
  else if (key === "k" || (onRow && key === "ArrowUp")) moveAmongRows(-1);
  else if (key === "/" && one("#search")) one("#search").focus();
  else if (key === "ArrowLeft" && target.matches(".plot a")) target.previousElementSibling?.focus();
  else if (key === "ArrowRight" && target.matches(".plot a")) target.nextElementSibling?.focus();
  else return;
  event.preventDefault();
});

document.addEventListener("DOMContentLoaded", () => {
  document.body.append(tip);
  adapt(document);
  revealSelectedRow();
  schedule();
});
