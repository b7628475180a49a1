// Draws a stage of discs. Lengths are the world's, with y upward.
const INK = "#2c3038", AMBER = "#fcb410", TRAIL_MS = 1000;

export const css = (colour) => `rgb(${colour.join(",")})`;

// The positions a share of the way through a step's frames. A body that is out of sight has none.
export function between(frames, share) {
  const at = Math.min(Math.max(share, 0), 1) * (frames.length - 1), first = Math.floor(at);
  const next = frames[Math.min(first + 1, frames.length - 1)];
  return frames[first].map((point, body) => point && next[body] ? point.map((x, axis) => x + (at - first) * (next[body][axis] - x)) : next[body]);
}

export class Painter {
  constructor(canvas, stage) {
    Object.assign(this, { canvas, stage, pen: canvas.getContext("2d"), past: [] });
    this.halfWidth = this.least = stage.arena * (stage.border === "walls" ? 1.1 : 1.4);
  }

  // The point of the world under a pointer, within the narrowest view, so that going there never widens it.
  pointAt({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect(), scale = Math.min(box.width, box.height) / (2 * this.halfWidth);
    const point = [(clientX - box.left - box.width / 2) / scale, (box.top + box.height / 2 - clientY) / scale], edge = this.least / 1.15;
    return point.map((x) => Math.round(1000 * Math.min(Math.max(x, -edge), edge)) / 1000);
  }

  disc([x, y], radius, fill, stroke) {
    const pen = this.pen;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    if (fill) { pen.fillStyle = fill; pen.fill(); }
    if (stroke) { pen.strokeStyle = stroke; pen.lineWidth = 2 * this.hair; pen.stroke(); }
  }

  line(points, width, colour) {
    const pen = this.pen;
    pen.beginPath();
    points.filter(Boolean).forEach(([x, y]) => pen.lineTo(x, y));
    Object.assign(pen, { lineWidth: width, strokeStyle: colour, lineCap: "round", lineJoin: "round" });
    pen.stroke();
  }

  // The view widens to hold the people, and closes in again slowly.
  frame(own, elapsed) {
    const { canvas, pen } = this, wanted = Math.max(this.least, 1.1 * Math.max(...own.map(Math.abs)));
    this.halfWidth = Math.max(wanted, this.halfWidth + (wanted - this.halfWidth) * Math.min(elapsed / 1000, 1));
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const scale = Math.min(width, height) / (2 * this.halfWidth);
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    pen.setTransform(scale, 0, 0, -scale, width / 2, height / 2);
    Object.assign(this, { hair: devicePixelRatio / scale, edges: [width, height].map((size) => size / scale / 2) });
  }

  draw(places, now) {
    const { stage, pen } = this, { bodies, arena } = stage;
    this.frame(stage.seats.flatMap((seat) => places[seat.body]), now - (this.past.at(-1)?.now ?? now));
    this.past = [...this.past.filter((moment) => now - moment.now < TRAIL_MS), { now, places }];
    if (stage.border) {
      const isWall = stage.border === "walls", half = arena + (isWall ? 0.025 : 0);
      Object.assign(pen, { lineWidth: isWall ? 0.05 : this.hair, strokeStyle: isWall ? "#606468" : "#c8cacc" });
      pen.strokeRect(-half, -half, 2 * half, 2 * half);
    }
    pen.globalAlpha = 0.25;
    bodies.forEach((body, at) => {
      if (body.moves && stage.trails) this.line(this.past.map((moment) => moment.places[at]), 0.5 * body.radius, css(body.colour));
    });
    for (const pair of stage.goals) this.line(pair.map((at) => places[at]), this.hair, css(bodies[pair[1]].colour));
    pen.globalAlpha = 1;
    bodies.forEach((body, at) => body.moves || this.disc(places[at], body.radius, css(body.colour)));
    const touch = (a, b) => places[a] && places[b] && Math.hypot(places[a][0] - places[b][0], places[a][1] - places[b][1]) < bodies[a].reach + bodies[b].reach;
    for (const at of stage.touches[1].filter((sheep) => stage.touches[0].some((wolf) => touch(wolf, sheep)))) {
      this.disc(places[at], bodies[at].radius + 12 * this.hair, AMBER);
    }
    this.line(stage.rope.map((at) => places[at]), 2.5 * this.hair, "#8c6844");
    bodies.forEach((body, at) => {
      if (!places[at]) return;
      const shown = places[at].map((x, axis) => Math.min(Math.max(x, -this.edges[axis]), this.edges[axis]));
      const isOut = shown.some((x, axis) => x !== places[at][axis]);
      if (body.moves) this.disc(shown, body.radius, isOut ? null : css(body.colour), isOut && css(body.colour));
    });
    for (const at of stage.pins) this.disc(places[at], 4 * this.hair, css(bodies[at].colour));
    bodies.forEach((body, at) => body.letter && this.write(body.letter, places[at], body.radius));
    stage.seats.forEach(({ body }, seat) => {
      this.disc(places[body], bodies[body].radius + 5 * this.hair, null, INK);
      if (stage.sight) this.disc(places[body], stage.sight, null, "#e4e6ea");
      if (stage.seats.length > 1) this.write(seat + 1, places[body], bodies[body].radius + 5 * this.hair);
    });
  }

  // Writes just above a disc.
  write(text, [x, y], radius) {
    const pen = this.pen;
    pen.save();
    pen.transform(this.hair, 0, 0, -this.hair, x, y + radius + 5 * this.hair);
    Object.assign(pen, { fillStyle: INK, font: "bold 16px system-ui", textAlign: "center" }).fillText(text, 0, 0);
    pen.restore();
  }
}
