// Draws each figure.point-map from the JSON inside it, and sketches the dot nearest the pointer.
for (const figure of document.querySelectorAll("figure.point-map")) {
  const { positions, groups, names, titles, sketches } = JSON.parse(figure.querySelector("script").textContent);
  const [map, sketch] = figure.querySelectorAll("canvas");
  const colours = ["#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf"];
  const colour = (group) => (names[group] ? colours[group % colours.length] : "#a3abb5");
  const dots = positions.map(([x, y]) => [10 + x * (map.width - 20), 10 + (1 - y) * (map.height - 20)]);

  const circle = (context, [x, y], radius) => {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
  };

  const drawMap = (chosen) => {
    const context = map.getContext("2d");
    context.clearRect(0, 0, map.width, map.height);
    dots.forEach((dot, index) => {
      context.fillStyle = colour(groups[index]);
      circle(context, dot, 2.5);
      context.fill();
    });
    circle(context, dots[chosen], 7);
    context.stroke();
  };

  const drawSketch = (chosen) => {
    const context = sketch.getContext("2d");
    const bytes = Uint8Array.from(atob(sketches[chosen]), (letter) => letter.charCodeAt(0));
    const half = sketch.height / 2;
    const size = bytes.length > 400 ? 3 : 8;
    const place = (byte) => 12 + (byte / 255) * (half - 24) - size / 2;
    context.clearRect(0, 0, sketch.width, sketch.height);
    for (let start = 0; start < bytes.length; start += 4) {
      const [x, y, z, shade] = bytes.subarray(start, start + 4);
      context.fillStyle = `hsl(${270 - shade * 0.85} 70% ${30 + shade / 12}%)`;
      context.fillRect(place(x), place(255 - y), size, size);
      context.fillRect(place(z), half + place(255 - y), size, size);
    }
    context.fillStyle = "#566170";
    context.fillText("y against x", 4, 12);
    context.fillText("y against z", 4, half + 12);
  };

  const show = (chosen) => {
    drawMap(chosen);
    drawSketch(chosen);
    figure.querySelector("output").textContent = titles[chosen];
  };

  map.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const scale = map.width / map.clientWidth;
    const distances = dots.map(([x, y]) => Math.hypot(x - offsetX * scale, y - offsetY * scale));
    show(distances.indexOf(Math.min(...distances)));
  });
  names.forEach((name, group) => {
    const key = figure.querySelector(".legend").appendChild(document.createElement("span"));
    key.textContent = `● ${name || "other events"} `;
    key.style.color = colour(group);
  });
  show(0);
}
