// Shows a stage. The server moves the world; this draws between its steps, and sends what the person does.
import { Painter, between, css } from "./draw.js";
import { Inputs, keysOf } from "./input.js";

export const $ = (selector) => document.querySelector(selector);
export const spell = (points) =>
  points.toLocaleString("en", { maximumFractionDigits: Math.abs(points) < 20 ? 1 : 0 }).replace(/^-0$/, "0").replace("-", "−");
const POINTER_MS = 30; // a moving pointer or stick is sent no more often

export function make(tag, text, ...children) {
  const element = Object.assign(document.createElement(tag), { textContent: text });
  element.prepend(...children);
  return element;
}

function helpFor({ seats }, canPause) {
  if (seats.length > 1) {
    return seats.map((own, seat) => `Player ${seat + 1}: ${own.moves ? `${keysOf(seat)}, or gamepad ${seat + 1}` : "the buttons"}.`).join(" ");
  }
  const steer = seats[0].moves ? " Steer by the arrow keys, WASD or a gamepad, or click or tap where you want to go." : "";
  const choose = seats[0].choices.length ? " Choose by the buttons or the number keys." : "";
  return `You are the ringed disc.${steer}${choose}${canPause ? " Esc pauses." : ""}`;
}

export class Trial {
  // `send` is null while the stage is only looked at. `before` has the choices and keys from the screen before.
  constructor({ stage, title, canPause }, moment, send, before) {
    Object.assign(this, { stage, send, canPause, painter: new Painter($("canvas"), stage), sent: "", sentAt: 0, rate: 60 });
    this.inputs = before ?? new Inputs(stage.seats);
    this.moment = { ...moment, from: -Infinity };
    $("#title").textContent = title;
    $("#help").textContent = helpFor(stage, canPause);
    $("#legend").replaceChildren(...stage.legend.map(([role, colour]) => {
      const swatch = make("i", "");
      swatch.style.background = css(colour);
      return make("span", role, swatch);
    }));
    $("#choices").replaceChildren(...stage.seats.flatMap(({ choices }, seat) => choices.map((names, part) => {
      const buttons = names.map((name, choice) => Object.assign(make("button", name), { onclick: () => this.pick(seat, part, choice) }));
      const row = make("div", "", ...(stage.seats.length > 1 ? [`Player ${seat + 1}: `] : []), ...buttons);
      return Object.assign(row, { id: `part-${seat}-${part}` });
    })));
    this.inputs.picked.forEach((parts, seat) => parts.forEach((choice, part) => this.pick(seat, part, choice)));
    this.showMoment();
  }

  pick(seat, part, choice) {
    if (!(choice < this.stage.seats[seat].choices[part]?.length)) return;
    this.inputs.picked[seat][part] = choice;
    $(`#part-${seat}-${part}`).querySelectorAll("button").forEach((button, at) => button.setAttribute("aria-pressed", at === choice));
    this.flush();
  }

  flush(isUrgent = true) {
    const inputs = this.inputs.read(), text = JSON.stringify(inputs), now = performance.now();
    if (!this.send || text === this.sent || (!isUrgent && now - this.sentAt < POINTER_MS)) return;
    this.send({ inputs });
    Object.assign(this, { sent: text, sentAt: now });
  }

  hear(moment) {
    const last = this.places ?? this.moment.frames.at(-1);
    this.moment = { ...moment, frames: moment.isStep ? [last, ...moment.frames] : moment.frames, from: performance.now() };
    if (moment.isStep) this.send({ seen: [moment.step, Math.round(Math.min(this.rate, 1000))] });
    this.showMoment();
  }

  showMoment() {
    const { stage, moment: { step, points, said, notice } } = this;
    const left = `${Math.ceil((stage.numSteps - step) * stage.stepSeconds - 1e-6)} s`;
    $("#status").textContent = stage.text ? `${points.length ? `${points.map(spell).join(" and ")} points · ` : ""}${left}` : "";
    $("#notice").textContent = notice ?? "";
    $("#said").replaceChildren(...said.map((shares, rank) => make("div", "", `${stage.speakers[rank]}:`, ...shares.map((share, at) => {
      const cell = make("i", at + 1);
      Object.assign(cell.style, { background: `rgb(40 108 208 / ${share})`, color: share > 0.5 ? "white" : "", textAlign: "center" });
      return cell;
    }))));
  }

  tick(now) {
    if (now - this.drawnAt < 1000) this.rate += (1000 / Math.max(now - this.drawnAt, 1) - this.rate) / 10;
    this.drawnAt = now;
    this.places = between(this.moment.frames, (now - this.moment.from) / (1000 * this.stage.stepSeconds));
    this.painter.draw(this.places, now);
    this.flush(false);
  }
}
