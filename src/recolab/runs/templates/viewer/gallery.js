// The thumbnails of a list of events. They are made as the reader reaches them.

function add(parent, kind, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(kind), properties));
}

class Gallery {
  static STEP = 48;

  // `describe` gives an event's text and colour. `onClick` gets the event, and the click.
  constructor(element, hits, describe, onClick) {
    Object.assign(this, { element, hits, describe, onClick, members: [], selected: new Set() });
    element.onscroll = () => {
      if (element.scrollTop + 2 * element.clientHeight > element.scrollHeight) this.reach(this.tiles.length);
    };
  }

  get tiles() {
    return [...this.element.children];
  }

  get columns() {
    return this.tiles.filter((tile, _, [first]) => tile.offsetTop === first.offsetTop).length;
  }

  show(members) {
    this.members = members;
    this.element.replaceChildren();
    this.element.scrollTop = 0;
    this.reach(0);
  }

  // Make the tiles up to a place, and some more.
  reach(place) {
    for (const event of this.members.slice(this.element.children.length, place + Gallery.STEP)) {
      const tile = add(this.element, "button", { tabIndex: -1, onclick: (click) => this.onClick(event, click) });
      this.hits.drawThumbnail(add(tile, "canvas", { width: 160, height: 320 }), event);
      add(tile, "span");
    }
    this.mark(this.selected);
  }

  mark(selected) {
    this.selected = selected;
    this.tiles.forEach((tile, place) => {
      const { text, colour } = this.describe(this.members[place]);
      tile.setAttribute("aria-pressed", selected.has(this.members[place]));
      tile.style.setProperty("--colour", colour ?? "transparent");
      tile.lastChild.textContent = text;
    });
  }

  scrollTo(event) {
    const place = this.members.indexOf(event);
    this.reach(place);
    this.element.children[place]?.scrollIntoView({ block: "nearest" });
  }
}
