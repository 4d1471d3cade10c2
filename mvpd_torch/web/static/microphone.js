// The microphone with the browser's processing off, since noise suppression fades a held vowel.

const PROCESSING = ["echoCancellation", "noiseSuppression", "autoGainControl", "voiceIsolation"];
const STAND_INS = ["default", "communications"]; // entries that only point to another microphone

const MISSING = "No microphone was found. Plug one in, and try again. You can also drop recorded files on this page.";
const REMEDIES = {
  NotAllowedError:
    "The browser was not allowed to use the microphone. Click the icon to the left of the address, allow the " +
    "microphone, and try again. If it is allowed there, check the computer's privacy settings.",
  NotFoundError: MISSING,
  OverconstrainedError: MISSING,
  NotReadableError: "The microphone is in use or switched off. Close other programs that use it, and try again.",
};
const UNSUPPORTED =
  "This browser cannot record here. Use a recent Chrome, Edge, Firefox or Safari, or drop recorded files on this page.";

export function remedy(error) {
  return REMEDIES[error.name] ?? UNSUPPORTED;
}

/** The microphones, each once. They have names only after one has been opened. */
export async function listMicrophones() {
  const all = (await navigator.mediaDevices.enumerateDevices()).filter((device) => device.kind === "audioinput");
  const real = all.filter((device) => !STAND_INS.includes(device.deviceId));
  return all.filter((device) => real.includes(device) || !real.some((other) => other.groupId === device.groupId));
}

/** `onBlock` gets the samples of each channel about 20 times a second, and `onEnd` is called if it is unplugged. */
export async function openMicrophone(deviceId, onBlock, onEnd) {
  const audio = Object.fromEntries(PROCESSING.map((name) => [name, false]));
  if (deviceId) audio.deviceId = { exact: deviceId };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const [track] = stream.getAudioTracks();
  const settings = track.getSettings();
  try {
    const context = new AudioContext({ sampleRate: settings.sampleRate }); // its own rate, so nothing is resampled
    await context.audioWorklet.addModule("/static/capture.js");
    const capture = new AudioWorkletNode(context, "capture");
    capture.port.onmessage = ({ data }) => onBlock(data);
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination); // its output is silence
    await context.resume();
    track.onended = onEnd;
    const devices = await listMicrophones();
    const device =
      devices.find((each) => each.deviceId === settings.deviceId) ??
      devices.find((each) => each.groupId === settings.groupId);
    return {
      id: device?.deviceId,
      name: (device?.label ?? track.label).replace(/\s+/g, " ").trim().slice(0, 80).trim(),
      rate: context.sampleRate,
      processed: PROCESSING.some((name) => settings[name]),
      close() {
        capture.port.onmessage = null;
        track.stop();
        context.close();
      },
    };
  } catch (error) {
    track.stop();
    throw error;
  }
}
