const TASKS = ["words", "quality", "interference", "pairs"]; // Typing comes before anyone has heard clean speech.
const SCALES = {
  quality: ["bad", "poor", "fair", "good", "excellent"],
  interference: ["very intrusive", "intrusive", "noticeable", "faint", "none"],
};
const STORE = `fragdec listening test ${test.id}`;
const $ = selector => document.querySelector(selector);
const audio = $("audio");

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const shuffled = values => [...values].map(value => [Math.random(), value]).sort(([a], [b]) => a - b).map(pair => pair[1]);

function newListener() {
  const order = TASKS.flatMap(task => shuffled(test.trials.keys()).filter(n => test.trials[n].task === task));
  const layouts = test.trials.map(trial => shuffled(trial.clips.keys()));
  const listener = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  return { listener, name: "", order, layouts, place: -1, answers: {}, draft: [], heard: [] };
}

let state = newListener();
try { state = JSON.parse(localStorage.getItem(STORE)) ?? state; } catch { /* `keep` says so. */ }
const current = () => test.trials[state.order[state.place]];

function keep() {
  try { localStorage.setItem(STORE, JSON.stringify(state)); } catch {
    $("#message").textContent = "This browser cannot keep your place, so save your answers before you close the page.";
  }
}

function play(button, clip) {
  audio.src = `data:audio/wav;base64,${test.clips[clip]}`;
  $(".playing")?.classList.remove("playing");
  audio.play().then(() => {
    button.classList.add("playing");
    if (!state.heard.includes(clip)) state.heard.push(clip);
    keep();
  }, () => {}); // Another sound took over, or the browser waits for a key after a reload.
}
audio.onended = () => $(".playing")?.classList.remove("playing");

function answer(position, value) {
  state.draft[position] = value;
  $("#message").textContent = "";
  keep();
}

function typing() {
  const input = make("input", { value: state.draft[0] ?? "", maxLength: 2000, spellcheck: false });
  input.oninput = () => answer(0, input.value);
  return [make("label", { className: "typed" }, "The words", input)];
}

function judging(trial, position, row) {
  const letter = String.fromCharCode(65 + row), clip = trial.clips[position];
  const button = make("button", { type: "button", id: `play-${letter}`, tabIndex: -1 }, `▶ ${letter}`);
  if (trial.task === "pairs") {
    const radio = make("input", { type: "radio", name: "better", checked: state.draft[position] === 1 });
    radio.onchange = () => { answer(position, 1); answer(1 - position, 0); radio.focus(); };
    Object.assign(button, { tabIndex: 0, onclick: () => play(button, clip) });
    return [button, make("label", {}, radio, ` ${letter} is better`)];
  }
  const slider = make("input", { type: "range", value: state.draft[position] ?? 50, ariaLabel: `Rating of ${letter}` });
  const figure = make("output", {}, state.draft[position] ?? "–");
  slider.classList.toggle("unrated", state.draft[position] == null);
  slider.onfocus = () => play(button, clip); // So that the rating always belongs to the last sound heard.
  button.onclick = () => (document.activeElement === slider ? play(button, clip) : slider.focus());
  slider.oninput = slider.onclick = () => {
    answer(position, (figure.value = slider.valueAsNumber));
    slider.classList.remove("unrated");
  };
  return [button, slider, figure];
}

function show() {
  const trial = current(), total = state.order.length, screen = trial?.task ?? (state.place < 0 ? "welcome" : "done");
  audio.pause();
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== screen;
  Object.assign($("progress"), { max: total, value: Math.max(state.place, 0) });
  $("#place").textContent = trial ? `Trial ${state.place + 1} of ${total}` : "";
  $("#new").hidden = !trial || state.place === 0 || test.trials[state.order[state.place - 1]].task === screen;
  $("#next").textContent = { welcome: "Start", done: "Save my answers" }[screen] ?? "Next";
  $("#reference").textContent = screen === "words" ? "▶ Play" : "▶ Reference";
  $("#reference").hidden = $("#save").hidden = !trial;
  $("#sliding").hidden = !(screen in SCALES);
  $("#restart").hidden = screen !== "done";
  $("#message").textContent = $("#saved").textContent = "";
  $("#name").value = state.name;
  const scale = SCALES[screen] ? [make("div", { className: "scale" }, ...SCALES[screen].map(own => make("span", {}, own)))] : [];
  const rows = state.layouts[state.order[state.place]]?.flatMap((position, row) => judging(trial, position, row)) ?? [];
  $("#answer").replaceChildren(...(screen === "words" ? typing() : [...scale, ...rows]));
  $("form").hidden = false;
  $({ welcome: "#name", words: ".typed input", done: "#next" }[screen] ?? `#${screen}`).focus();
  if (trial) $("#reference").click();
  keep();
}

function whatIsMissing({ task, reference, clips }) {
  if (!(task === "words" ? [reference] : clips).every(clip => state.heard.includes(clip))) return "Please play every sound first.";
  if (task === "words" && !state.draft[0] && !audio.paused) return "Please hear it to the end."; // Enter, pressed twice.
  if (clips.some((_, position) => state.draft[position] == null)) return task === "pairs" ? "Please pick one." : "Please rate every sound.";
}

function save() {
  const { listener, name, answers } = state;
  const text = JSON.stringify({ version: 1, test: test.id, listener, name, answers });
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  make("a", { href, download: `answers-${listener}.json` }).click();
  $("#saved").textContent = `Your browser is saving answers-${listener}.json, most likely among your downloads.`;
}

$("form").onsubmit = event => {
  event.preventDefault();
  const trial = current();
  if (state.place === state.order.length) return save();
  if (trial && ($("#message").textContent = whatIsMissing(trial) ?? "")) return;
  if (trial) state.answers[state.order[state.place]] = trial.task === "words" ? state.draft[0] ?? "" : state.draft;
  Object.assign(state, { place: state.place + 1, draft: [], heard: [] });
  show();
};
$("#name").oninput = ({ target }) => { state.name = target.value.trim(); keep(); };
$("#reference").onclick = ({ target }) => { play(target, current().reference); $(".typed input")?.focus(); };
$("#save").onclick = save;
$("#restart").onclick = () => {
  if (!confirm("This clears the answers from this browser. Have you saved them?")) return;
  state = newListener();
  show();
};

document.onkeydown = event => {
  const { key, target } = event, task = current()?.task;
  if (key === "Enter" && event.repeat) return event.preventDefault(); // A held key must not skip trials.
  if (!task || event.ctrlKey || event.metaKey || event.altKey) return;
  const radios = document.getElementsByName("better");
  const keys = task === "words" ? { ArrowUp: $("#reference") } : { R: $("#reference"), ArrowLeft: radios[0], ArrowRight: radios[1] };
  const name = key.length === 1 ? key.toUpperCase() : key;
  const goesOn = key === "Enter" && !target.matches("button");
  const control = goesOn ? $("#next") : keys[name] ?? document.getElementById(`play-${name}`);
  if (!control) return;
  event.preventDefault();
  control.click();
};
show();
