// Keeps the connection, and shows whichever screen the server puts up.
import { $, Trial, make, spell } from "./trial.js";

const QUIET_MS = 450; // a screen takes no click until the hands have rested for so long
const ENDINGS = {
  finished: "That was all. Everything is saved.",
  noConsent: "You have not taken part, and nothing about you was stored.",
  tooSlow: "Your connection is too slow for this game, so you cannot take part. Nothing about you was stored.",
  noPartner: "Nobody else came in time, so your visit ends here.",
  partnerLeft: "Your partner has left, so your visit ends here. What you have played is saved.",
  withdrawn: "You have withdrawn, and your data are deleted.",
};
const secret = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

// The browser's token shows that an id is its own. A browser that stores nothing can still play, until it is reloaded.
function stored(kind, name, value) {
  try {
    const key = `rlcompose ${location.pathname} ${name}`;
    if (value !== undefined) window[kind].setItem(key, value);
    return window[kind].getItem(key);
  } catch {
    return value ?? null;
  }
}
const token = stored("localStorage", "token") ?? stored("localStorage", "token", secret());
const tab = stored("sessionStorage", "tab") ?? stored("sessionStorage", "tab", secret());
let id = stored("sessionStorage", "id") || null;
let socket, screen = {}, shownAt = 0, trial = null, pages = [], isFinal = false, isStopped = false, stirredAt = 0;
const pressed = new Set();

const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
const reply = (answer = "") => send({ reply: { serial: screen.serial, answer, seconds: (performance.now() - shownAt) / 1000 } });

function greet() {
  const query = [...new URLSearchParams(location.search)].slice(0, 50).filter((pair) => pair.every((text) => text.length <= 200));
  send({ hello: { token, tab, id, address: Object.fromEntries(query) } });
}

function complain(text) {
  Object.assign($("#problem"), { hidden: false, textContent: `${text[0].toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}` });
}

function connect() {
  socket = new WebSocket(new URL("socket", location.href.replace("http", "ws")));
  socket.onopen = greet;
  socket.onmessage = ({ data }) => hear(JSON.parse(data));
  socket.onclose = () => {
    $("main").inert = screen.show !== "end";
    $("nav").hidden = true;
    if (isFinal || screen.show === "end") return;
    complain(`${isStopped ? "The game has stopped" : "The connection is lost"}. Your finished trials are saved, and this page goes on by itself if the game comes back at this address`);
    setTimeout(connect, 500 + 1000 * Math.random());
  };
}

// Buttons wake only once no key or finger has been down for a moment, so that nothing meant for the last screen hits them.
function show(name, focus = "h1") {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== name;
  const actions = $(`#${name} .actions`), mark = (stirredAt = performance.now());
  scrollTo(0, 0);
  $(`#${name} h1`)?.focus({ preventScroll: true });
  if (!actions) return;
  Object.assign(actions, { inert: true, mark });
  (function wake() {
    if (actions.mark !== mark) return;
    if (pressed.size || performance.now() - stirredAt < QUIET_MS) return setTimeout(wake, 30);
    actions.inert = false;
    $(`#${name} ${focus}`)?.focus({ preventScroll: true });
  })();
}

function showPage(number, done) {
  show("instructions");
  $("#instructions h1").textContent = pages.length > 1 ? `Instructions, page ${number + 1} of ${pages.length}` : "Before you go on";
  $("#instructions .text").textContent = pages[number] ?? "";
  Object.assign($("#back"), { hidden: !number, onclick: () => showPage(number - 1, done) });
  $("#next").onclick = () => (number + 1 < pages.length ? showPage(number + 1, done) : done());
}

function showStage(message, moment, button, text, isLive = false, before = null) {
  show("trial", "#start");
  trial = new Trial(message, moment, isLive ? send : null, before);
  $("#aim").textContent = text;
  $("#reread").hidden = message.show !== "ready" || !pages.length;
  Object.assign($("#start"), { hidden: !button, textContent: button, onclick: () => reply() });
}

let readied = null; // the inputs of the screen before a trial, whose choices and held keys carry over

const screens = {
  welcome() {
    show("welcome");
    $("#id").focus();
  },
  waiting({ text, seconds }) {
    show("waiting");
    $("#waiting .text").textContent = text;
    $("#waitLeft").until = seconds && performance.now() + 1000 * seconds;
  },
  ping: () => reply(),
  consent({ text }) {
    show("consent");
    $("#consent .text").textContent = text;
  },
  instructions(message) {
    pages = message.pages;
    $("#resumed").textContent = message.note;
    showPage(0, reply);
  },
  ready(message) {
    showStage(message, message, "Start", message.aim);
    readied = trial.inputs;
  },
  trial(message) {
    showStage(message, message, "", "", true, readied);
    readied = null;
    trial.inputs.target = null;
    $("#start").onclick = () => send({ pause: false });
    if (document.hidden) noteHidden();
  },
  result(message) {
    const [own, trained] = message.points.map(spell);
    showStage(message, message.moment, "Continue", `You got ${own} points. From the same start, the trained agent gets ${trained}. Higher is better.`);
    $("#status").textContent = $("#help").textContent = "";
    $("#choices").replaceChildren();
  },
  question({ text, answers, optional, maxLength }) {
    show("question", answers.length ? "h1" : "textarea");
    $("#asked").textContent = text;
    $("#answers").replaceChildren(...answers.map((value) =>
      make("label", value, Object.assign(make("input", ""), { type: "radio", name: "answer", value, required: !optional }))));
    Object.assign($("textarea"), { hidden: answers.length > 0, required: !answers.length && !optional, value: "", maxLength });
    $("#optional").hidden = !optional;
  },
  end({ ending, code, address, rows = [], canRepeat }) {
    show("end");
    stored("sessionStorage", "id", ""); // after a reload, the next person gives their own
    $("#end .text").textContent = ENDINGS[ending];
    $("#code").hidden = !code;
    $("#code b").textContent = code ?? "";
    Object.assign($("#finish"), { hidden: !address, href: address || "#" });
    $("#scores").hidden = !rows.length;
    $("table").replaceChildren(...rows.map((row) => make("tr", "", ...row.map((cell) => make("td", cell)))));
    $("#again").hidden = !canRepeat;
  },
};

function hear(message) {
  if (message.show === "step") {
    if (screen.show !== "trial") return;
    const wasHidden = $("#start").hidden;
    Object.assign($("#start"), { hidden: !message.canGoOn, textContent: "Go on" });
    if (message.canGoOn) $("#trial .actions").inert = false;
    if (message.canGoOn && wasHidden) $("#start").focus();
    return trial.hear(message);
  }
  if (message.show === "stopped") return (isStopped = true);
  if (message.show === "refused") return complain(message.text);
  if (message.show === "problem") {
    isFinal = Boolean(message.isFinal);
    if (message.asksId) hear({ show: "welcome" });
    else $("main").hidden = true;
    return complain(message.text);
  }
  const keepsTyping = message.show === "question" && message.serial === screen.serial && !$("#question").hidden;
  [screen, trial, isStopped] = [message, null, false];
  $("main").inert = $("main").hidden = false;
  $("#problem").hidden = true;
  $("nav").hidden = !message.id;
  $("#who").textContent = `Id: ${message.id}`;
  $("#withdraw").hidden = !message.canWithdraw || message.show === "trial";
  if (keepsTyping) return;
  shownAt = performance.now();
  screens[message.show](message);
}

function enterAs(name) {
  id = name;
  stored("sessionStorage", "id", name);
}

function noteHidden() {
  trial?.inputs.held.clear();
  if (trial) trial.sent = "";
  send({ hidden: document.hidden, ...(document.hidden && screen.show === "trial" ? { pause: true } : {}) });
}

$("#welcome form").onsubmit = (event) => { event.preventDefault(); enterAs($("#id").value); greet(); };
$("#question form").onsubmit = (event) => { event.preventDefault(); reply($("#answers :checked")?.value ?? $("textarea").value); };
$("#agree").onclick = () => reply("yes");
$("#decline").onclick = () => reply("no");
$("#reread").onclick = () => { $("#resumed").textContent = ""; showPage(0, () => screens.ready(screen)); };
$("#withdraw").onclick = () => show("leave");
$("#stay").onclick = () => screens[screen.show](screen);
$("#erase").onclick = () => send({ withdraw: true });
$("#again").onclick = () => {
  enterAs(screen.id.slice(0, 90).replace(/(?: \((\d+)\))?$/, (_, round = 1) => ` (${Number(round) + 1})`));
  location.reload();
};

for (const [down, ups, nameOf] of [["keydown", ["keyup"], (event) => event.code], ["pointerdown", ["pointerup", "pointercancel"], (event) => event.pointerId]]) {
  addEventListener(down, (event) => pressed.add(nameOf(event)), true);
  for (const up of ups) addEventListener(up, (event) => { pressed.delete(nameOf(event)); stirredAt = performance.now(); }, true);
}
addEventListener("keydown", (event) => {
  if (!trial || $("#trial").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code === "Escape" && trial.canPause && !event.repeat) send({ pause: !trial.moment.canGoOn });
  if (trial.inputs.press(event.code)) event.preventDefault();
  else if (/^(Digit|Numpad)\d$/.test(event.code)) trial.pick(0, 0, (Number(event.code.at(-1)) + 9) % 10);
  trial.flush();
});
addEventListener("keyup", (event) => {
  for (const inputs of [trial?.inputs, readied]) inputs?.held.delete(event.code);
  trial?.flush();
});
addEventListener("blur", () => { pressed.clear(); trial?.inputs.held.clear(); });
document.addEventListener("visibilitychange", noteHidden);
for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) {
  $("canvas").addEventListener(type, (event) => {
    if (type === "pointerdown") event.target.setPointerCapture(event.pointerId);
    trial?.inputs.point(event, trial.painter.pointAt(event));
    trial?.flush(type === "pointerdown");
  });
}
$("canvas").oncontextmenu = (event) => event.preventDefault();

requestAnimationFrame(function tick(now) {
  if (!$("#trial").hidden) trial?.tick(now);
  const until = $("#waitLeft").until;
  if (!$("#waiting").hidden) $("#waitLeft").textContent = until ? `At most ${Math.max(Math.ceil((until - now) / 1000), 0)} s more.` : "";
  requestAnimationFrame(tick);
});
connect();
