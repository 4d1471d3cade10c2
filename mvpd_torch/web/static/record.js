// The recording screen: the microphone and its meter, the Record buttons, and dropped files.

import { listMicrophones, openMicrophone, remedy } from "./microphone.js";
import { tell } from "./server.js";
import { levels, Take } from "./take.js";
import { clearVerdicts, upload } from "./upload.js";

const CHOSEN = "microphone"; // in localStorage
const byId = (id) => document.getElementById(id);
const [panel, meter, choice, fault] = ["microphone", "level", "device", "microphone-fault"].map(byId);
const usual = JSON.parse(panel.dataset.usual);

let microphone = null;
let opening = null;
let recording = null; // its card and its Take
let heldPeak = -60; // it falls slowly, so that the advice can be read

function onBlock(channels) {
  const { peak, mean } = levels(channels);
  meter.value = peak;
  heldPeak = Math.max(peak, heldPeak - 0.4);
  const advice = heldPeak > meter.high ? "Too loud" : heldPeak > meter.low ? "Good level" : "Quiet";
  tell(byId("level-advice"), heldPeak < -100 ? "No signal. Is it muted?" : advice);
  if (!recording) return;
  recording.take.add(channels, mean);
  recording.card.querySelector("progress").value = recording.take.progress;
  if (recording.take.isOver) stop();
}

function close() {
  if (recording) stop();
  microphone?.close();
  microphone = null;
  meter.value = meter.min;
  showMicrophone([]);
}

function onUnplugged() {
  close();
  tell(fault, "The microphone was unplugged or switched off. Connect it, and press Check the microphone.");
}

function showMicrophone(devices) {
  choice.replaceChildren(...devices.map((d) => new Option(d.label, d.deviceId, false, d.deviceId === microphone.id)));
  byId("device-choice").hidden = !microphone;
  byId("open-microphone").hidden = Boolean(microphone);
  const warnings = [];
  if (microphone && usual.length && !usual.includes(microphone.name)) {
    warnings.push(`${panel.dataset.whose} ${usual.join(" and ")}, but this is ${microphone.name}.`);
    warnings.push("Another microphone can change the result. Choose the usual one if you can.");
  }
  if (microphone?.processed) warnings.push("This browser insists on processing the sound. Use another browser.");
  tell(byId("microphone-warning"), warnings.join(" "));
}

async function connect(deviceId) {
  close();
  tell(fault, null);
  try {
    microphone = await openMicrophone(deviceId, onBlock, onUnplugged).catch((error) => {
      if (!deviceId || error.name === "NotAllowedError") throw error;
      return openMicrophone(null, onBlock, onUnplugged); // the one that was chosen last time is gone
    });
    showMicrophone(await listMicrophones());
  } catch (error) {
    tell(fault, remedy(error));
    fault.scrollIntoView({ block: "nearest" });
  }
}

function open(deviceId = localStorage.getItem(CHOSEN)) {
  opening ??= connect(deviceId).finally(() => {
    opening = null;
  });
  return opening;
}

function showRecording(card, live) {
  card.classList.toggle("live", live);
  card.querySelector(".record").textContent = live ? "Stop" : "Record";
  card.querySelector("progress").value = 0;
  for (const other of [choice, ...document.querySelectorAll(".kind:not(.live) .record")]) other.disabled = live;
}

async function start(card) {
  if (!microphone) await open();
  if (!microphone || recording) return;
  for (const audio of document.querySelectorAll("audio")) audio.pause();
  clearVerdicts(card.querySelector(".outcome"));
  recording = { card, take: new Take(card.dataset.kind, microphone.rate) };
  showRecording(card, true);
}

function stop() {
  const { card, take } = recording;
  recording = null;
  showRecording(card, false);
  upload(card.querySelector(".outcome"), take.file(), "the take", card.dataset.kind, microphone.name || "microphone");
}

async function addFiles(files) {
  const outcome = byId("drop").querySelector(".outcome");
  clearVerdicts(outcome);
  for (const file of files) await upload(outcome, file, file.name, byId("file-kind").value, "");
  outcome.scrollIntoView({ block: "nearest" });
}

for (const button of document.querySelectorAll(".record")) {
  button.onclick = () => (recording ? stop() : start(button.closest(".kind")));
}
for (const card of document.querySelectorAll(".kind")) {
  card.addEventListener("submit", () => clearVerdicts(card.querySelector(".outcome"))); // a take is being removed
}
byId("open-microphone").onclick = () => open().then(() => microphone && choice.focus());
choice.onchange = () => {
  localStorage.setItem(CHOSEN, choice.value);
  open(choice.value).then(() => choice.focus());
};
byId("choose").onclick = () => byId("files").click();
byId("files").onchange = ({ target }) => {
  addFiles([...target.files]);
  target.value = "";
};
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") addFiles([...event.dataTransfer.files]);
  });
}
