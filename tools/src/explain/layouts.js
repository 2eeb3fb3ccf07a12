
// Draws each layout from its bases: the whole tile, and an enlarged part that follows the pointer.

const WHOLE_PIXELS = 256;
const CELL = { width: 24, height: 16 };
const DETAIL = { columns: 16, rows: 16 };
const MOST_ASPECT = 2;
const ROW_BYTES = 128;

const xorOf = (bases, input) => bases.reduce((sum, base, bit) => ((input >> bit) & 1 ? sum ^ base : sum), 0);
const holderOf = (bases, index) => bases.reduce((sum, base, bit) => (base & index ? sum | (1 << bit) : sum), 0);

function distributed(data) {
  const [registers, lanes, warps] = [data.registers, data.lanes, data.warps].map(numbers);
  const copies = 2 ** [...lanes, ...warps].filter((base) => base === 0).length;
  return (index) => {
    const [register, lane, warp] = [registers, lanes, warps].map((bases) => holderOf(bases, index));
    const shade = 86 - 7 * (lane & 3) - 3 * ((lane >> 2) & 1) - 3 * (lane >> 3);
    return {
      colour: `hsl(${(215 + warp * 137.5) % 360} 70% ${shade}%)`,
      label: warp * 32 + lane,
      text: `warp ${warp}, lane ${lane}, register ${register}` + (copies > 1 ? `; ${copies} threads hold it` : ""),
    };
  };
}

function shared(data) {
  const offsets = numbers(data.offsets);
  return (index) => {
    const offset = xorOf(offsets, index);
    const bank = (offset % ROW_BYTES) >> 2;
    return {
      colour: `hsl(${(bank >> 2) * 45} 70% ${80 - 4 * (bank & 3)}%)`,
      label: bank,
      text: `${data.bytes} bytes at offset ${offset}, bank ${bank}`,
    };
  };
}

function sized(canvas, width, height) {
  const scale = Math.ceil(window.devicePixelRatio);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  canvas.style.width = `${width}px`;
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return pen;
}

const clamp = (value, count) => Math.max(0, Math.min(count - 1, Math.floor(value)));

// A picture is a grid of cells. The tile's leading dimensions become its rows, and a long tile is cut into strips that
// stand under or beside each other, so that the grid is nearly square.
class Picture {
  constructor(figure) {
    this.shape = numbers(figure.dataset.shape);
    const size = this.shape.reduce((size, extent) => size * extent, 1);
    const columns = this.shape.findLast((extent) => extent > 1) ?? 1;
    this.tile = { rows: size / columns, columns };
    [this.rows, this.columns] = [this.tile.rows, columns];
    while (this.columns > DETAIL.columns && this.columns > MOST_ASPECT * this.rows) [this.rows, this.columns] = [this.rows * 2, this.columns / 2];
    while (this.rows > DETAIL.rows && this.rows > MOST_ASPECT * this.columns) [this.rows, this.columns] = [this.rows / 2, this.columns * 2];
    this.place = figure.dataset.offsets === undefined ? distributed(figure.dataset) : shared(figure.dataset);
    [this.whole, this.detail] = figure.querySelectorAll("canvas");
    this.readout = figure.querySelector("output");
    this.shown = { columns: Math.min(this.columns, DETAIL.columns), rows: Math.min(this.rows, DETAIL.rows) };
    this.drawWhole();
    this.point(0, 0);
    this.follow(this.whole, () => ({ row: 0, column: 0, rows: this.rows, columns: this.columns }));
    this.follow(this.detail, () => ({ ...this.corner, ...this.shown }));
    figure.querySelector(".pictures").addEventListener("keydown", (event) => this.step(event));
  }

  // The row-major index of the element in a cell.
  indexAt(row, column) {
    const { rows, columns } = this.tile;
    const tileRow = (row % rows) + Math.floor(column / columns) * this.rows;
    const tileColumn = (column % columns) + Math.floor(row / rows) * this.columns;
    return tileRow * columns + tileColumn;
  }

  follow(canvas, part) {
    canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      const { row, column, rows, columns } = part();
      const [down, across] = [offsetY / canvas.clientHeight, offsetX / canvas.clientWidth];
      this.point(row + clamp(down * rows, rows), column + clamp(across * columns, columns));
    });
  }

  step(event) {
    const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
    if (down === undefined) return;
    event.preventDefault();
    this.point(clamp(this.pointed.row + down, this.rows), clamp(this.pointed.column + across, this.columns));
  }

  // Where there are more elements than pixels, a pixel shows the first of its own.
  drawWhole() {
    const longest = Math.max(this.rows, this.columns);
    const extent = (count) => Math.max(CELL.height, (WHOLE_PIXELS * count) / longest);
    [this.width, this.height] = [extent(this.columns), extent(this.rows)];
    this.image = document.createElement("canvas");
    const pen = sized(this.image, this.width, this.height);
    const [across, down] = [Math.min(this.columns, this.width), Math.min(this.rows, this.height)];
    for (let y = 0; y < down; y++) {
      for (let x = 0; x < across; x++) {
        pen.fillStyle = this.place(this.indexAt((y * this.rows) / down, (x * this.columns) / across)).colour;
        pen.fillRect((x * this.width) / across, (y * this.height) / down, this.width / across, this.height / down);
      }
    }
    pen.fillStyle = "rgb(0 0 0 / 45%)";
    for (let row = this.tile.rows; row < this.rows; row += this.tile.rows) pen.fillRect(0, (row * this.height) / this.rows, this.width, 1);
    for (let column = this.tile.columns; column < this.columns; column += this.tile.columns) {
      pen.fillRect((column * this.width) / this.columns, 0, 1, this.height);
    }
  }

  point(row, column) {
    this.pointed = { row, column };
    this.corner = { row: row - (row % this.shown.rows), column: column - (column % this.shown.columns) };
    const [x, y] = [this.width / this.columns, this.height / this.rows];
    const pen = sized(this.whole, this.width, this.height);
    pen.drawImage(this.image, 0, 0, this.width, this.height);
    pen.lineWidth = 2;
    pen.strokeRect(this.corner.column * x, this.corner.row * y, this.shown.columns * x, this.shown.rows * y);
    this.drawDetail();
    const index = this.indexAt(row, column);
    const coordinates = this.shape.map((extent, dim) => {
      const stride = this.shape.slice(dim + 1).reduce((size, inner) => size * inner, 1);
      return Math.floor(index / stride) % extent;
    });
    this.readout.textContent = `[${coordinates.join(", ")}]: ${this.place(index).text}`;
  }

  drawDetail() {
    const pen = sized(this.detail, this.shown.columns * CELL.width, this.shown.rows * CELL.height);
    Object.assign(pen, { font: "10px sans-serif", textAlign: "center", textBaseline: "middle" });
    for (let y = 0; y < this.shown.rows; y++) {
      for (let x = 0; x < this.shown.columns; x++) {
        const [row, column] = [this.corner.row + y, this.corner.column + x];
        const { colour, label } = this.place(this.indexAt(row, column));
        const isPointed = row === this.pointed.row && column === this.pointed.column;
        pen.fillStyle = isPointed ? "#b3400c" : colour;
        pen.fillRect(x * CELL.width, y * CELL.height, CELL.width - 1, CELL.height - 1);
        pen.fillStyle = isPointed ? "white" : "black";
        pen.fillText(label, (x + 0.5) * CELL.width, (y + 0.5) * CELL.height);
      }
    }
  }
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    watcher.unobserve(target);
    new Picture(target);
  }
});
document.querySelectorAll("figure").forEach((figure) => watcher.observe(figure));
