// The reader's labels and classes: their edits and undo, their place in the browser, and their file.

const KEYS = [..."123456789abcdefghijklmnopqrstuvwxyz"];
const REMEMBERED_KEYS = "recolab keys";

class Labels extends EventTarget {
  constructor(data) {
    super();
    this.data = data;
    this.ids = data.keys.map((key) => JSON.stringify(key));
    this.given = new Map(data.labels.map((row) => [JSON.stringify(row.slice(0, -1)), row.at(-1)]));
    this.storeName = `recolab labels ${data.name}`;
    this.history = [];
    this.isKept = true; // false once the browser has refused to keep an edit
    this.restore(stored(this.storeName) ?? { edits: [], classes: this.firstClasses() });
    // The same report may be open twice, and neither page must overwrite the other's labels.
    addEventListener("storage", ({ key, newValue }) => {
      if (key !== this.storeName || !newValue) return;
      this.history = [];
      this.restore(JSON.parse(newValue));
    });
  }

  of(event) {
    return this.byId.get(this.ids[event]);
  }

  counts() {
    const counts = new Map(this.classes.map(({ name }) => [name, 0]));
    for (const name of this.byId.values()) counts.set(name, counts.get(name) + 1);
    return counts;
  }

  find(name) {
    return this.classes.find((known) => known.name.toLowerCase() === name.toLowerCase());
  }

  // Why the reader of label files would not give this name back, or "".
  objection(name) {
    const { missing, anyCase, float } = this.data.patterns;
    const matches = (pattern, flags) => new RegExp(`^(${pattern})$`, flags).test(name);
    if (matches(missing) || matches(anyCase, "i")) return `“${name}” means “no label” in a table.`;
    if (name.toLowerCase() === "unknown") return "“unknown” is what a classifier says when it names no class.";
    if (matches(float)) return `“${name}” would be read as a whole number.`;
    return name.startsWith("'") ? "A name cannot start with an apostrophe." : "";
  }

  // Give events a class, which may be new, or with null take their labels away.
  assign(events, name) {
    this.edit(() => {
      const known = name === null ? null : this.ensure(name);
      for (const event of events) this.put(this.ids[event], known);
    });
  }

  // A name that another class has joins the two.
  rename(old, name) {
    this.edit(() => {
      const [own, other] = [this.find(old), this.find(name)];
      const joins = other && other !== own;
      for (const [id, label] of this.byId) if (label === old) this.byId.set(id, joins ? other.name : name);
      if (joins) this.classes.splice(this.classes.indexOf(own), 1);
      else own.name = name;
    });
  }

  undo() {
    this.restore(this.history.pop());
    this.keep();
  }

  // The classes come in the order of their keys, from which the next report takes its own.
  toCsv() {
    // A spreadsheet would run a cell that starts like a formula.
    const cell = (text) => `"${text.replace(/^(?![+-]?\d+$)[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
    const ofClass = ({ name }) => [...this.byId].filter(([, label]) => label === name);
    const rows = this.classes.flatMap(ofClass).map(([id, name]) => [...JSON.parse(id), name]);
    return [[...this.data.columns, "label"], ...rows].map((row) => `${row.map(cell).join(",")}\n`).join("");
  }

  // Add the labels of a file, and say what happened. A file that is unclear changes nothing.
  load(text) {
    const rows = labelRows(text).filter(({ label }) => !this.objection(label));
    const idOf = this.matcher();
    const loaded = new Map();
    for (const row of rows) {
      const id = idOf(row);
      if ((loaded.get(id) ?? row.label).toLowerCase() !== row.label.toLowerCase()) {
        throw new Error(`The file gives event ${row.event} two labels.`);
      }
      loaded.set(id, row.label);
    }
    const differs = ([id, name]) => this.byId.has(id) && this.find(name)?.name !== this.byId.get(id);
    const replaced = [...loaded].filter(differs).length;
    const onPage = new Set(this.ids);
    const elsewhere = [...loaded.keys()].filter((id) => !onPage.has(id)).length;
    this.edit(() => loaded.forEach((name, id) => this.put(id, this.ensure(name))));
    return `Loaded ${loaded.size} labels: ${replaced} replace others, and ${elsewhere} are of events that this page does not show.`;
  }

  // A function that finds a row's event. The row may leave out what all of the page's events share.
  matcher() {
    const columns = this.data.columns.slice(0, -1);
    const known = new Set([...this.ids, ...this.byId.keys()]);
    const origins = [...new Set([...known].map((id) => JSON.stringify(JSON.parse(id).slice(0, -1))))].map((text) => JSON.parse(text));
    const sameFile = (a, b) => `/${a}`.endsWith(`/${b}`) || `/${b}`.endsWith(`/${a}`);
    const fits = (row) => (origin) =>
      columns.every((name, i) => !row[name] || (name === "file" ? sameFile(row.file, origin[i]) : row[name] === origin[i]));
    return (row) => {
      const ids = origins.filter(fits(row)).map((origin) => JSON.stringify([...origin, row.event]));
      if (ids.length > 1) throw new Error(`Several runs may have an event ${row.event}. Add a column “file” or “run”.`);
      return ids[0] ?? JSON.stringify([...columns.map((name) => row[name] ?? ""), row.event]);
    };
  }

  // Each class has the key that it last had in this browser, unless two would then share one.
  firstClasses() {
    const remembered = new Map(stored(REMEMBERED_KEYS));
    const wanted = this.data.classes.map((name) => remembered.get(name)).filter(Boolean);
    const isClear = new Set(wanted).size === wanted.length;
    this.classes = [];
    for (const name of this.data.classes) if (isClear && remembered.has(name)) this.ensure(name, remembered.get(name));
    for (const name of this.data.classes) this.ensure(name);
    return this.classes;
  }

  // Add a class unless there is one of that name, and return the name as the class spells it.
  // The report's figures decide its colour. A class that they lack gets one that they do not use.
  ensure(name, key = KEYS.find((free) => !this.classes.some((known) => known.key === free)) ?? "", wanted = null) {
    if (this.find(name)) return this.find(name).name;
    const { colours, palette } = this.data;
    const used = [...Object.values(colours), ...this.classes.map((known) => known.colour)];
    const fresh = [wanted, ...palette].find((colour) => colour && !used.includes(colour)) ?? palette[this.classes.length % palette.length];
    this.classes.push({ name, key, colour: Object.hasOwn(colours, name) ? colours[name] : fresh });
    this.classes.sort((a, b) => (a.key || "zz").localeCompare(b.key || "zz"));
    return name;
  }

  put(id, name) {
    if (name === null) this.byId.delete(id);
    else this.byId.set(id, name);
  }

  edit(change) {
    this.history.push(this.state());
    change();
    this.keep();
    this.dispatchEvent(new Event("change"));
  }

  // Only what differs from the report's own labels, since a browser keeps a few MB at most.
  state() {
    const changed = [...this.byId].filter(([id, name]) => this.given.get(id) !== name);
    const removed = [...this.given.keys()].filter((id) => !this.byId.has(id)).map((id) => [id, null]);
    return { edits: [...changed, ...removed], classes: structuredClone(this.classes) };
  }

  restore({ edits, classes }) {
    this.byId = new Map(this.given);
    this.classes = [];
    for (const { name, key, colour } of classes) this.ensure(name, key, colour);
    for (const [id, name] of edits) this.put(id, name);
    this.dispatchEvent(new Event("change"));
  }

  keep() {
    const keys = new Map([...(stored(REMEMBERED_KEYS) ?? []), ...this.classes.map(({ name, key }) => [name, key])]);
    try {
      localStorage.setItem(this.storeName, JSON.stringify(this.state()));
      localStorage.setItem(REMEMBERED_KEYS, JSON.stringify([...keys]));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
  }
}

// A browser may forbid its storage, in which case nothing is there.
function stored(name) {
  try {
    return JSON.parse(localStorage.getItem(name));
  } catch {
    return null;
  }
}

// The rows of a CSV file below its header, as objects. The header shows the separator.
function labelRows(text) {
  if (text.includes("\ufffd")) throw new Error("The file is not in UTF-8. Save it as “CSV UTF-8”.");
  for (const separator of [",", ";", "\t"]) {
    const rows = csvRows(text, separator);
    const headings = rows.map((row) => row.map((cell) => cell.toLowerCase()));
    const first = headings.findIndex((row) => row.includes("event") && row.includes("label"));
    if (first < 0) continue;
    const named = (row) => Object.fromEntries(headings[first].map((heading, i) => [heading, row[i] ?? ""]));
    const labelled = rows.slice(first + 1).map(named).filter(({ label }) => label);
    return labelled.map((row) => ({ ...row, event: eventNumber(row.event) }));
  }
  throw new Error("The file needs a header with the columns “event” and “label”, between commas, semicolons or tabs.");
}

// The number stays text, since it may have more digits than JavaScript's numbers hold.
function eventNumber(cell) {
  const digits = cell.match(/^(-?)0*(\d+)([.,]0*)?$/);
  if (digits) return digits[1] + digits[2];
  if (/e\+/i.test(cell) && Number.isSafeInteger(Number(cell))) return String(Number(cell));
  throw new Error(`“${cell}” is no event's number.`);
}

function csvRows(text, separator) {
  const cells = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim().replace(/^'(?=[=+\-@])/, ""));
    if (end !== separator) rows.push([]);
  }
  return rows;
}
