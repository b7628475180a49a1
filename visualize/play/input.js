// Turns keys, a pointer and gamepads into one input for each seat at this screen.
const KEY_SETS = [
  ["W A S D", { KeyD: [1, 0], KeyA: [-1, 0], KeyW: [0, 1], KeyS: [0, -1] }],
  ["the arrow keys", { ArrowRight: [1, 0], ArrowLeft: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }],
  ["I J K L", { KeyL: [1, 0], KeyJ: [-1, 0], KeyI: [0, 1], KeyK: [0, -1] }],
  ["the number pad", {
    Numpad6: [1, 0], Numpad4: [-1, 0], Numpad8: [0, 1], Numpad2: [0, -1],
    Numpad9: [1, 1], Numpad7: [-1, 1], Numpad3: [1, -1], Numpad1: [-1, -1],
  }],
];
const DEAD_ZONE = 0.2;

export const keysOf = (seat) => KEY_SETS[seat][0];

function stickOf(pad) {
  const [up, down, left, right] = [12, 13, 14, 15].map((at) => Number(pad.buttons[at]?.pressed ?? 0));
  const stick = [pad.axes[0] ?? 0, -(pad.axes[1] ?? 0)];
  if (Math.hypot(...stick) < DEAD_ZONE) return [right - left, up - down];
  return stick.map((x) => Math.round(20 * x) / 20);
}

export class Inputs {
  constructor(seats) {
    Object.assign(this, { seats, held: new Set(), pointer: null, target: null, device: "keys" });
    this.picked = seats.map((seat) => seat.choices.map(() => 0));
  }

  // A person alone may use any of the sets.
  keysFor(seat) {
    return this.seats.length > 1 ? KEY_SETS[seat][1] : Object.assign({}, ...KEY_SETS.map(([, keys]) => keys));
  }

  // Tells whether the key steers.
  press(code) {
    if (!this.seats.some((own, seat) => own.moves && this.keysFor(seat)[code])) return false;
    this.held.add(code);
    this.target = null;
    return true;
  }

  // The latest finger leads. Its target stays when it is lifted, so a tap is enough.
  point(event, target) {
    if (event.type === "pointerdown") this.pointer = event.pointerId;
    if (event.pointerId !== this.pointer || this.seats.length > 1) return;
    if (event.type === "pointerup" || event.type === "pointercancel") this.pointer = null;
    else Object.assign(this, { target, device: event.pointerType || "mouse" });
  }

  read() {
    const pads = [...(navigator.getGamepads?.() ?? [])].filter(Boolean);
    return this.seats.map((_, seat) => {
      const keys = [...this.held].map((code) => this.keysFor(seat)[code]).filter(Boolean), picked = this.picked[seat];
      const push = [0, 1].map((axis) => Math.sign(keys.reduce((sum, key) => sum + key[axis], 0)));
      const stick = pads[seat] ? stickOf(pads[seat]) : [0, 0];
      if (keys.length) return { push, picked, device: "keys" };
      if (stick.some(Boolean)) { this.target = null; return { push: stick, picked, device: "gamepad" }; }
      return { target: this.target, picked, device: this.device };
    });
  }
}
