// Draws each figure.point-map from the JSON inside it, and keeps the labels that its reader gives.
for (const figure of document.querySelectorAll("figure.point-map")) {
  const find = (selector) => figure.querySelector(selector);
  const data = JSON.parse(find("script").textContent);
  const { groups, names, titles, sketches, keys, classes, galleries } = data;
  const [map, sketch] = figure.querySelectorAll("canvas");
  const colours = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf"];
  const colour = (group) => (["", "unknown"].includes(names[group]) ? "#a3abb5" : colours[group % colours.length]);
  const dots = data.positions.map(([x, y]) => [10 + x * (map.width - 20), 10 + (1 - y) * (map.height - 20)]);
  const GALLERY_STEP = 24;

  const labels = new Map(data.labels.map((row) => [JSON.stringify(row.slice(0, -1)), row.at(-1)]));
  const ids = keys.map((key) => JSON.stringify(key));
  const selected = new Set();
  let pointed = 0;
  let shown = GALLERY_STEP;
  let unsaved = false;

  const add = (parent, kind, properties) => parent.appendChild(Object.assign(document.createElement(kind), properties));

  const drawMap = () => {
    const context = map.getContext("2d");
    const circle = (dot, radius) => {
      context.beginPath();
      context.arc(...dots[dot], radius, 0, 2 * Math.PI);
    };
    context.clearRect(0, 0, map.width, map.height);
    dots.forEach((_, dot) => {
      context.fillStyle = colour(groups[dot]);
      circle(dot, labels.has(ids[dot]) ? 4.5 : 2.5);
      context.fill();
    });
    for (const dot of [...selected, pointed]) {
      circle(dot, 7);
      context.stroke();
    }
  };

  // Above, y against x; below, y against z.
  const drawSketch = (canvas, dot) => {
    const context = canvas.getContext("2d");
    const bytes = Uint8Array.from(atob(sketches[dot]), (letter) => letter.charCodeAt(0));
    const half = canvas.height / 2;
    const size = Math.max(half / (bytes.length > 400 ? 80 : 30), 1.5);
    const place = (byte) => size / 2 + (byte / 255) * (half - 2 * size);
    context.clearRect(0, 0, canvas.width, canvas.height);
    context.fillStyle = "#e6e9ed";
    context.fillRect(0, half, canvas.width, 1);
    for (let start = 0; start < bytes.length; start += 4) {
      const [x, y, z, shade] = bytes.subarray(start, start + 4);
      context.fillStyle = `hsl(${270 - shade * 0.85} 70% ${30 + shade / 12}%)`;
      context.fillRect(place(x), place(255 - y), size, size);
      context.fillRect(place(z), half + place(255 - y), size, size);
    }
  };

  const point = (dot) => {
    pointed = dot;
    drawMap();
    drawSketch(sketch, dot);
    const context = sketch.getContext("2d");
    context.fillStyle = "#566170";
    context.fillText("y against x", 4, 12);
    context.fillText("y against z", 4, sketch.height / 2 + 12);
    find("output").textContent = titles[dot];
  };

  const refresh = () => {
    for (const tile of find(".gallery").children) {
      const dot = Number(tile.dataset.dot);
      tile.setAttribute("aria-pressed", selected.has(dot));
      tile.lastChild.textContent = `${keys[dot].at(-1)}: ${labels.get(ids[dot]) ?? "no label"}`;
    }
    find(".count").textContent = `${selected.size} selected, ${labels.size} labelled`;
    drawMap();
  };

  const toggle = (dot) => {
    if (!selected.delete(dot)) selected.add(dot);
    refresh();
  };

  const assign = (name) => {
    for (const dot of selected) {
      if (name === null) labels.delete(ids[dot]);
      else labels.set(ids[dot], name);
      unsaved = true;
    }
    selected.clear();
    refresh();
  };

  const drawGallery = () => {
    const [, members] = galleries[find("select").selectedIndex];
    find(".gallery").replaceChildren();
    for (const dot of members.slice(0, shown)) {
      const tile = add(find(".gallery"), "button", { title: titles[dot], onclick: () => toggle(dot), onpointerenter: () => point(dot) });
      tile.dataset.dot = dot;
      drawSketch(add(tile, "canvas", { width: 100, height: 200 }), dot);
      add(tile, "span", {});
    }
    find(".more").hidden = shown >= members.length;
    refresh();
  };

  const drawClasses = () => {
    find(".classes").replaceChildren();
    classes.forEach((name, index) => add(find(".classes"), "button", { textContent: `${index + 1}: ${name}`, onclick: () => assign(name) }));
  };

  // A spreadsheet would run a cell that starts like a formula.
  const cell = (text) => `"${text.replace(/^(?![+-]?\d+$)[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

  const download = () => {
    const rows = [[...data.columns, "label"], ...[...labels].map(([id, name]) => [...JSON.parse(id), name])];
    const file = new Blob(rows.map((row) => `${row.map(cell).join(",")}\n`), { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "labels.csv" }).click();
    unsaved = false;
  };

  const nearest = ({ offsetX, offsetY }) => {
    const scale = map.width / map.clientWidth;
    const distances = dots.map(([x, y]) => Math.hypot(x - offsetX * scale, y - offsetY * scale));
    return distances.indexOf(Math.min(...distances));
  };

  map.onpointermove = (event) => point(nearest(event));
  map.onclick = (event) => toggle(nearest(event));
  find(".unlabel").onclick = () => assign(null);
  find(".download").onclick = download;
  find(".more").onclick = () => drawGallery((shown += GALLERY_STEP));
  find("select").onchange = () => drawGallery((shown = GALLERY_STEP));
  find("form").onsubmit = (event) => {
    event.preventDefault();
    const typed = find("input").value.trim();
    const name = classes.find((known) => known.toLowerCase() === typed.toLowerCase()) ?? typed;
    if (name && !classes.includes(name)) drawClasses(classes.push(name));
    if (name) assign(name);
    event.target.reset();
    find("input").blur();
  };
  addEventListener("keydown", ({ key, target }) => {
    if (!target.matches("input") && classes[key - 1] !== undefined) assign(classes[key - 1]);
  });
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

  names.forEach((name, group) => (add(find(".legend"), "span", { textContent: `● ${name || "other events"} ` }).style.color = colour(group)));
  galleries.forEach(([name]) => add(find("select"), "option", { textContent: name }));
  drawClasses();
  drawGallery();
  point(0);
}
