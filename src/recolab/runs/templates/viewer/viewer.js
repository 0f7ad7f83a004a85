// Joins the viewer's parts. A class goes only to the selected events, and the gallery always lists those.

class Viewer {
  constructor(figure, data, hits) {
    Object.assign(this, { figure, data, selected: new Set(), viewed: 0 });
    this.everything = data.keys.map((_, event) => event);
    this.labels = new Labels(data);
    this.planes = new Planes(this.part(".planes"), data, (events) => this.pick(events));
    this.large = new LargeView(this.part("aside"), hits);
    this.gallery = new Gallery(this.part(".gallery"), hits, (event) => this.describe(event), (event, click) => this.click(event, click));
    this.labels.addEventListener("change", () => this.showLabels());
    this.connectControls();
    addEventListener("keydown", (press) => this.press(press));
    addEventListener("beforeunload", (leaving) => this.labels.isKept || leaving.preventDefault());
    this.openGallery(this.galleries().keys().next().value);
    this.showLabels();
  }

  part(selector) {
    return this.figure.querySelector(selector);
  }

  say(message) {
    this.part(".message").textContent = message;
  }

  describe(event) {
    const label = this.labels.of(event);
    return { text: `${this.data.keys[event].at(-1)}: ${label ?? "no label"}`, colour: label && this.labels.find(label).colour };
  }

  // The events of each gallery, by its title.
  galleries() {
    const withLabel = (name) => this.everything.filter((event) => this.labels.of(event) === name);
    return new Map([
      ...this.data.galleries,
      ...this.labels.classes.map(({ name }) => [`labelled ${name}`, withLabel(name)]),
      ["no label yet", withLabel(undefined)],
      ...(this.picked ? [["picked", this.picked]] : []),
    ]);
  }

  openGallery(title, selected = []) {
    this.title = title;
    this.gallery.show(this.galleries().get(title) ?? []);
    this.listGalleries();
    this.select(selected, selected[0] ?? this.gallery.members[0] ?? this.viewed);
  }

  listGalleries() {
    const options = [...this.galleries()].map(([title, members]) => new Option(`${title} (${members.length})`, title));
    this.part("select").replaceChildren(...options);
    this.part("select").value = this.title;
  }

  pick(events) {
    if (!events.length) return this.select([], this.viewed);
    this.picked = events;
    this.openGallery("picked", events);
  }

  select(events, viewed) {
    this.selected = new Set(events);
    if (viewed !== this.viewed || !this.large.shown) this.large.show(viewed);
    this.viewed = viewed;
    this.gallery.mark(this.selected);
    this.planes.mark(this.selected, viewed);
    this.part(".count").textContent = `${this.selected.size} selected, ${this.labels.byId.size} labelled`;
    this.showFacts();
  }

  showFacts() {
    const { keys, columns, facts } = this.data;
    const origin = columns.slice(0, -1).map((name, i) => [name, keys[this.viewed][i]]).filter(([, text], i) => text && keys.some((key) => key[i] !== text));
    this.part("aside h4").textContent = `Event ${this.describe(this.viewed).text}`;
    this.part("dl").replaceChildren();
    for (const [heading, text] of [...origin, ...facts[this.viewed]]) {
      const fact = add(this.part("dl"), "div");
      add(fact, "dt", { textContent: heading });
      add(fact, "dd", { textContent: text });
    }
  }

  showLabels() {
    const { groups, colours, grey } = this.data;
    const names = this.everything.map((event) => this.labels.of(event));
    const ofGroup = (event) => (Object.hasOwn(colours, groups[event]) ? colours[groups[event]] : grey);
    this.planes.paint(names, this.everything.map((event) => this.describe(event).colour ?? ofGroup(event)));
    this.part(".classes").replaceChildren();
    for (const [name, count] of this.labels.counts()) {
      const { key, colour } = this.labels.find(name);
      const holder = add(this.part(".classes"), "span");
      const button = add(holder, "button", { className: "class", onclick: () => this.assign(name) });
      button.style.setProperty("--colour", colour);
      if (key) add(button, "kbd", { textContent: key });
      button.append(` ${name} (${count})`);
      add(holder, "button", { textContent: "✎", title: `rename ${name}`, ariaLabel: `rename ${name}`, onclick: () => this.rename(name) });
    }
    this.part(".undo").disabled = !this.labels.history.length;
    this.part(".unkept").hidden = this.labels.isKept;
    this.listGalleries();
    this.select(this.selected, this.viewed);
  }

  click(event, { ctrlKey, metaKey, shiftKey }) {
    const { members } = this.gallery;
    const [first, last] = [members.indexOf(this.viewed), members.indexOf(event)].sort((a, b) => a - b);
    const toggled = this.selected.has(event) ? [...this.selected].filter((other) => other !== event) : [...this.selected, event];
    if (shiftKey) this.select([...this.selected, ...members.slice(Math.max(first, 0), last + 1)], event);
    else this.select(ctrlKey || metaKey ? toggled : [event], event);
  }

  // Select the event so many places on. With nothing selected, the first move selects the one in view.
  move(places) {
    const { members } = this.gallery;
    const place = Math.max(members.indexOf(this.viewed), 0) + (this.selected.size ? places : 0);
    const event = members[Math.min(Math.max(place, 0), members.length - 1)];
    if (event === undefined) return;
    this.select([event], event);
    this.gallery.scrollTo(event);
  }

  // After a single event the next is selected, so that one key labels each.
  assign(name) {
    const count = this.selected.size;
    if (!count) return this.say("Select events first: click or lasso them, or press an arrow key.");
    this.labels.assign(this.selected, name);
    this.say(`${count === 1 ? `Event ${this.data.keys[[...this.selected][0]].at(-1)}` : `${count} events`}: ${name ?? "no label"}.`);
    const advances = count === 1 && this.selected.has(this.viewed) && this.gallery.members.at(-1) !== this.viewed;
    if (advances) this.move(1);
    else this.select([], this.viewed);
  }

  // Return a typed name as a class would have it, or null after saying why it cannot be one.
  checked(typed) {
    const name = typed.trim().replace(/\s+/g, " ");
    const objection = name ? this.labels.objection(name) : "A class needs a name.";
    this.say(objection && `${objection} Choose another name.`);
    return objection ? null : name;
  }

  rename(old) {
    const typed = prompt(`The new name of “${old}”. Another class's name joins the two.`, old);
    const name = typed === null ? null : this.checked(typed);
    if (name === null) return;
    if (this.title === `labelled ${old}`) this.title = `labelled ${name}`;
    this.labels.rename(old, name);
  }

  undo() {
    if (!this.labels.history.length) return;
    this.labels.undo();
    this.select([], this.viewed);
    this.say("The last change is undone.");
  }

  lookUp(typed) {
    const found = this.everything.filter((event) => this.data.keys[event].at(-1) === typed.trim().replace(/^0+(?=\d)/, ""));
    this.say(found.length ? "" : `Event ${typed} is not among the ${this.everything.length} of this page.`);
    if (!found.length) return;
    this.picked = found;
    this.openGallery("picked", found.slice(0, 1));
  }

  press(press) {
    const { top, bottom } = this.figure.getBoundingClientRect();
    const isInView = top < innerHeight / 2 && bottom > innerHeight / 3;
    if (!isInView || press.altKey || press.target.matches("input:not([type=checkbox]), select") || document.querySelector("dialog[open]")) return;
    const withControl = { z: () => this.undo(), a: () => this.select(this.gallery.members, this.viewed) };
    const plain = {
      ArrowLeft: () => this.move(-1),
      ArrowRight: () => this.move(1),
      ArrowUp: () => this.move(-this.gallery.columns),
      ArrowDown: () => this.move(this.gallery.columns),
      Escape: () => this.select([], this.viewed),
    };
    if (!press.repeat) { // a held key must not label one event after another
      for (const { key, name } of this.labels.classes) plain[key] = () => this.assign(name);
      plain.Delete = plain["0"] = () => this.assign(null);
    }
    const action = (press.ctrlKey || press.metaKey ? withControl : plain)[press.key];
    if (!action) return;
    press.preventDefault();
    action();
  }

  connectControls() {
    // Each control gives up the focus, so that the next key goes to the events.
    const onSubmit = (selector, action) => {
      this.part(selector).onsubmit = (submission) => {
        submission.preventDefault();
        action(submission.target.elements[0].value);
        submission.target.reset();
        document.activeElement.blur();
      };
    };
    onSubmit(".look-up", (typed) => this.lookUp(typed));
    onSubmit(".new-class", (typed) => {
      const name = this.checked(typed);
      if (name !== null && this.selected.size) this.assign(name);
      else if (name !== null) this.labels.assign([], name);
    });
    this.part("select").onchange = ({ target }) => {
      this.openGallery(target.value);
      target.blur();
    };
    this.part(".select-all").onclick = () => this.select(this.gallery.members, this.viewed);
    this.part(".unlabel").onclick = () => this.assign(null);
    this.part(".undo").onclick = () => this.undo();
    this.part(".download").onclick = () => {
      const href = URL.createObjectURL(new Blob([this.labels.toCsv()], { type: "text/csv" }));
      Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
    };
    this.part(".load").onclick = () => this.part("[type=file]").click();
    this.part("[type=file]").onchange = async ({ target }) => {
      try {
        this.say(this.labels.load(await target.files[0].text()));
      } catch (error) {
        this.say(`Nothing was loaded. ${error.message}`);
      }
      target.value = "";
    };
  }
}

for (const figure of document.querySelectorAll("figure.viewer")) {
  const data = JSON.parse(figure.querySelector("script").textContent);
  figure.viewer = new Viewer(figure, data, await Hits.unpack(data));
}
