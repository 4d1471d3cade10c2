// One take while it is recorded: its samples, when to stop, and its WAV file.

const VOICE_DB = -45; // a block that is louder counts as voice
const ABOVE_ROOM_DB = 20;
const BELOW_VOICE_DB = 25; // a block this far below the loudest is a pause
const RULES = {
  held: { goal: 5, enough: 5.3, least: 1.5, pause: 1, longest: 15 },
  speech: { goal: 4, enough: Number.POSITIVE_INFINITY, least: 2, pause: 2, longest: 90 },
};

const energy = (samples) => samples.reduce((sum, sample) => sum + sample * sample, 0);

/** The loudest channel's peak and mean level, in dB below full scale. */
export function levels(channels) {
  const peaks = channels.map((samples) => samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0));
  const power = Math.max(...channels.map(energy)) / channels[0].length;
  return { peak: 20 * Math.log10(Math.max(...peaks) + 1e-9), mean: 10 * Math.log10(power + 1e-18) };
}

export class Take {
  blocks = [];
  seconds = 0;
  voice = 0; // seconds of it
  quiet = 0; // seconds since it was last heard
  loudest = Number.NEGATIVE_INFINITY;

  constructor(kind, rate) {
    this.rules = RULES[kind === "speech" ? "speech" : "held"];
    this.rate = rate;
  }

  add(channels, level) {
    const seconds = channels[0].length / this.rate;
    this.blocks.push(channels);
    this.seconds += seconds;
    // A sound far above all before it shows that what came before was only the room.
    if (level > this.loudest + ABOVE_ROOM_DB) this.voice = 0;
    this.loudest = Math.max(this.loudest, level);
    const isVoice = level > Math.max(VOICE_DB, this.loudest - BELOW_VOICE_DB);
    this.voice += isVoice ? seconds : 0;
    this.quiet = isVoice ? 0 : this.quiet + seconds;
    if (this.quiet > 0.5 && this.voice < this.rules.least / 2) this.voice = 0; // a cough or a false start
  }

  get progress() {
    return Math.min(this.voice / this.rules.goal, 1);
  }

  get isOver() {
    const { enough, least, pause, longest } = this.rules;
    return this.voice >= enough || (this.voice >= least && this.quiet >= pause) || this.seconds >= longest;
  }

  /** The loudest channel, as the very 32-bit samples that the browser gave. */
  file() {
    const channelOf = (index) => this.blocks.map((channels) => channels[index] ?? channels[0]);
    const total = (blocks) => blocks.reduce((sum, samples) => sum + energy(samples), 0);
    const channels = (this.blocks[0] ?? [0]).map((_, index) => channelOf(index));
    const blocks = channels.reduce((best, other) => (total(other) > total(best) ? other : best));
    const size = blocks.reduce((sum, samples) => sum + samples.byteLength, 0);
    const [IEEE_FLOAT, MONO, BYTES] = [3, 1, 4];
    const format = [
      new Uint16Array([IEEE_FLOAT, MONO]),
      new Uint32Array([this.rate, this.rate * BYTES]),
      new Uint16Array([BYTES, 8 * BYTES]),
    ];
    const length = (bytes) => new Uint32Array([bytes]);
    const header = ["RIFF", length(36 + size), "WAVEfmt ", length(16), ...format, "data", length(size)];
    return new File([...header, ...blocks], "take.wav", { type: "audio/wav" });
  }
}
