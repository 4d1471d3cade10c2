// Runs on the audio thread, and hands the microphone's samples to the page as they are.

const BLOCK = 2048;

class Capture extends AudioWorkletProcessor {
  channels = [];
  filled = 0;

  process([input]) {
    if (!input.length) return true;
    if (!this.filled) this.channels = input.map(() => new Float32Array(BLOCK));
    for (const [index, channel] of this.channels.entries()) channel.set(input[index] ?? input[0], this.filled);
    this.filled = (this.filled + input[0].length) % BLOCK;
    if (!this.filled) this.port.postMessage(this.channels);
    return true;
  }
}

registerProcessor("capture", Capture);
