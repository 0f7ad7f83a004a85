// The events' hits, and their two pictures: a thumbnail, and the large view with its scales.

class Hits {
  static async unpack(data) {
    const bytes = Uint8Array.from(atob(data.hits), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Hits(data, new Float32Array(await new Response(stream).arrayBuffer()));
  }

  // The values are all x, then all y, all z, and all charges or tracks.
  constructor(data, values) {
    this.data = data;
    const count = values.length / 4;
    this.columns = [0, 1, 2, 3].map((column) => values.subarray(column * count, (column + 1) * count));
    this.starts = [0];
    for (const size of data.sizes) this.starts.push(this.starts.at(-1) + Math.min(size, data.mostHits));
    const charges = this.columns[3].filter((charge) => charge > 0).sort();
    [this.faint, this.strong] = [charges[Math.floor(charges.length / 100)] ?? 1, charges.at(-1) ?? 1];
  }

  colour(value) {
    const { vertices, palette, grey } = this.data;
    if (vertices) return value < 0 ? grey : palette[value % palette.length];
    const share = Math.log(Math.max(value / this.faint, 1)) / Math.log(this.strong / this.faint + 1e-6);
    return `#${Bokeh.Palettes.Viridis256[Math.round(235 * share)].toString(16).padStart(8, "0")}`;
  }

  // One event's hits, each with whether it lies within the event's frame.
  of(event) {
    const [low, high] = this.data.frames[event];
    return Array.from({ length: this.starts[event + 1] - this.starts[event] }, (_, index) => {
      const [x, y, z, value] = this.columns.map((column) => column[this.starts[event] + index]);
      const isFramed = [x, y, z].every((place, axis) => low[axis] <= place && place <= high[axis]);
      return { x, y, z, value, isFramed, colour: this.colour(value) };
    });
  }

  // Above, y against x; below, y against z. Hits outside the frame are counted, and never moved.
  drawThumbnail(canvas, event) {
    const context = canvas.getContext("2d");
    const [low, high] = this.data.frames[event];
    const [hits, side] = [this.of(event), canvas.width];
    const framed = hits.filter((hit) => hit.isFramed);
    const size = side / (framed.length > 150 ? 70 : 32);
    const place = (value, axis) => ((value - low[axis]) / (high[axis] - low[axis])) * (side - size);
    context.fillStyle = "#e6e9ed";
    context.fillRect(0, side, side, 2);
    for (const { x, y, z, colour } of framed) {
      context.fillStyle = colour;
      context.fillRect(place(x, 0), side - size - place(y, 1), size, size);
      context.fillRect(place(z, 2), 2 * side - size - place(y, 1), size, size);
    }
    Object.assign(context, { fillStyle: "#566170", font: `${side / 9}px system-ui` });
    context.fillText(`${(high[0] - low[0]).toPrecision(3)} mm`, 2, side / 9);
    if (framed.length < hits.length) context.fillText(`${hits.length - framed.length} outside`, 2, 2 * side - 4);
  }
}

class LargeView {
  static BORDERS = { min_border_left: 52, min_border_bottom: 42, min_border_top: 4, min_border_right: 32 };

  constructor(element, hits) {
    Object.assign(this, { element, hits });
    const empty = () => new Bokeh.ColumnDataSource({ data: { x: [], y: [], z: [], colour: [], value: [] } });
    [this.source, this.vertex] = [empty(), empty()];
    this.panels = ["x", "z"].map((axis, index) => this.addPanel(axis, element.querySelectorAll(".panel")[index]));
    showPlots(this.panels.map(({ plot }) => plot), this.panels.map(({ holder }) => holder));
    this.showsAll = element.querySelector("input");
    this.showsAll.onchange = () => this.fit();
  }

  addPanel(axis, holder) {
    const [x_range, y_range] = [0, 1].map(() => new Bokeh.Range1d({ start: 0, end: 1 }));
    const plot = newPlot(`${axis} (mm)`, "y (mm)", "pan,wheel_zoom,reset", { x_range, y_range, ...LargeView.BORDERS });
    const at = { x: { field: axis }, y: { field: "y" } };
    const dots = plot.scatter({ ...at, source: this.source, marker: "square", size: 5, fill_color: { field: "colour" }, line_color: null });
    plot.scatter({ ...at, source: this.vertex, marker: "cross", size: 18, line_color: "black", line_width: 2 });
    const tooltips = [[this.hits.data.vertices ? "track" : "charge", "@value"], ["x, y, z", "@x{0.0}, @y{0.0}, @z{0.0}"]];
    plot.add_tools(new Bokeh.HoverTool({ renderers: [dots], tooltips, limit: 1, visible: false }));
    return { axis, holder, plot };
  }

  show(event) {
    const { sizes, vertices } = this.hits.data;
    this.shown = this.hits.of(event);
    const columns = (rows) => Object.fromEntries(Object.keys(this.source.data).map((name) => [name, rows.map((row) => row[name])]));
    const [x, y, z] = vertices?.[event] ?? [null];
    this.vertices = x === null ? [] : [{ x, y, z }];
    [this.source.data, this.vertex.data] = [columns(this.shown), columns(this.vertices)];
    const outside = this.shown.filter((hit) => !hit.isFramed).length;
    this.showsAll.parentElement.hidden = !outside;
    this.showsAll.nextSibling.textContent = ` also show the ${outside} stray hits`;
    const isThinned = this.shown.length < sizes[event];
    this.element.querySelector(".thinned").textContent = isThinned ? `Only the ${this.shown.length} strongest hits are drawn.` : "";
    this.fit();
  }

  // A mm has one length across and up, unless z needs more room.
  fit() {
    const hits = [...this.shown.filter((hit) => hit.isFramed || this.showsAll.checked), ...this.vertices];
    const ends = (axis) => hits.reduce(([low, high], hit) => [Math.min(low, hit[axis]), Math.max(high, hit[axis])], [1e9, -1e9]);
    const span = (axis) => 1.15 * Math.max(ends(axis)[1] - ends(axis)[0], 0) + 4;
    const { min_border_left, min_border_right, min_border_top, min_border_bottom } = LargeView.BORDERS;
    const width = this.panels[0].holder.clientWidth - min_border_left - min_border_right;
    const height = this.panels[0].holder.clientHeight - min_border_top - min_border_bottom;
    const scale = Math.max(span("x") / width, span("y") / height);
    const centre = (range, axis, length) => {
      const middle = (ends(axis)[0] + ends(axis)[1]) / 2;
      const [start, end] = [middle - length / 2, middle + length / 2];
      range.setv({ start, end, reset_start: start, reset_end: end });
    };
    for (const { axis, plot } of this.panels) {
      centre(plot.x_range, axis, Math.max(scale * width, span(axis)));
      centre(plot.y_range, "y", scale * height);
    }
  }
}
