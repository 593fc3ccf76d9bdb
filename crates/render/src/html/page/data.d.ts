// What the Rust side puts into the page. Times are nanoseconds.

interface Profile {
  version: string;
  title: string;
  facts: string[];
  simulated: boolean;
  complete: boolean;
  dispatches: number;
  /** These two cover all kernels, also those beyond the table. */
  kernelCount: number;
  kernelTime: number;
  findings: Finding[];
  /** Largest total first. */
  kernels: Kernel[];
  counters: string[];
  comparison: Comparison | null;
  timeline: Timeline | null;
  /** What is wrong with the input. */
  caveats: string[];
  /** What the report leaves out of it. */
  limits: string[];
}

interface Finding {
  title: string;
  saving: number;
  assumption: string;
  evidence: string[];
  advice: string;
  simulated: boolean;
  kernel: number | null;
  example: [start: number, end: number] | null;
}

interface Kernel {
  short: string;
  name: string;
  calls: number;
  total: number;
  min: number;
  median: number;
  max: number;
  /** Bins of equal ratio from `min` to `max`. Empty if no call has a time. */
  histogram: number[];
  shapeCount: number;
  shapes: Shape[];
  counters: [counter: number, mean: number | null][];
}

type Shape = [
  calls: number,
  total: number,
  grid: number[],
  workgroup: number[],
  registers: [vgprs: number, agprs: number, sgprs: number],
  lds: number | null,
  scratch: number | null,
  occupancy: string | null,
];

interface Comparison {
  verdict: string;
  headline: string;
  circumstances: string;
  warnings: string[];
  rows: Change[];
}

/** A kernel that only one side has lacks the optional parts. */
interface Change {
  kernel: number | null;
  short: string;
  name: string;
  shape: string;
  note: string;
  verdict: string;
  fails?: boolean;
  change?: number | null;
  changeText?: string;
  interval?: [low: number, high: number] | null;
  intervalText?: string;
  base?: number | null;
  new?: number | null;
  moreRuns?: string;
}

interface Timeline {
  length: number;
  /** A slice's name counts through the kernels, and then through these. */
  labels: string[];
  tracks: Track[];
}

interface Track {
  group: string;
  name: string;
  kind: "kernels" | "copies" | "calls" | "markers";
  /** In base64. */
  lanes: string[];
}
