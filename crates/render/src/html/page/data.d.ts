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
  /** The slowest process first. */
  steps: Steps[];
  findings: Finding[];
  /** The checks that the input has no data for. */
  unchecked: string[];
  /** Largest total first. */
  kernels: Kernel[];
  counters: [name: string, unit: string, meaning: string][];
  explained: Explained;
  /** By each key of `stats --by` but `shape`, and `nesting` if ranges nest. */
  groupings: Record<string, Grouping>;
  /** Null if no kernel has a stack. */
  flame: Flame | null;
  /** Largest total first. */
  graphs: Graph[];
  collectives: { rows: Collective[]; notes: string[] };
  comparison: Comparison | null;
  timeline: Timeline | null;
  /** What is wrong with the input. */
  caveats: string[];
  /** What the report leaves out of it. */
  limits: string[];
}

/** Of one process. */
interface Steps {
  process: number;
  name: string;
  headline: string;
  notes: string[];
  count: number;
  warmUp: number;
  median: number;
  /** Compute, communication, copies and idle time. */
  typical: [time: number, name: string][];
  slowCount: number;
  slow: [step: number, cause: string][];
  /** In order, and never empty. Of a long run, the longest of each few. */
  series: [step: number, start: number, time: number][];
}

interface Grouping {
  title: string;
  /** How to record the key, if no kernel has it. */
  hint: string | null;
  rows: [name: string, calls: number, total: number, depth: number][];
}

interface Flame {
  names: string[];
  /** The widest first, and so each after its parent. */
  nodes: [
    parent: number | null,
    name: number,
    kind: "own" | "package" | "system" | "kernel",
    calls: number,
    total: number,
    kernel: number | null,
  ][];
}

interface Graph {
  name: string;
  launches: number;
  nodeCount: number;
  /** Of its kernels. The next two are of a launch. */
  total: number;
  median: number;
  max: number;
  /** Largest total first. */
  nodes: GraphNode[];
}

type GraphNode = [
  node: number,
  kernel: number | null,
  total: number,
  min: number,
  median: number,
  max: number,
];

/** The calls of one operation and size. Rates are bytes for each second. */
interface Collective {
  operation: string;
  bytes: number | null;
  size: string | null;
  ranks: number | null;
  calls: number;
  total: number | null;
  mean: number | null;
  rate: number | null;
  /** A share of the time. These three are null unless calls were matched across ranks. */
  waiting: number | null;
  lastRank: number | null;
  movingRate: number | null;
}

interface Finding {
  title: string;
  saving: number;
  assumption: string;
  evidence: string[];
  advice: string;
  simulated: boolean;
  isStartUp: boolean;
  kernel: number | null;
  process: number | null;
  example: [start: number, end: number] | null;
  /** What that time is, such as "a typical step". */
  exampleNote: string;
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
  callers: [line: string, function: string, calls: number, total: number][];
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
  /** Whether the VGPRs are twice what the input says. */
  isCorrected: boolean,
];

interface Explained {
  /** Largest total first. */
  panels: Panel[];
  /** One for each kind of GPU. */
  rooflines: Roofline[];
  notKnown: string | null;
  warnings: string[];
}

/** What limits one kernel with one launch shape. */
interface Panel {
  kernel: number;
  /** An index into the rooflines. */
  gpu: number;
  total: number;
  shape: string;
  limiter: string | null;
  certain: boolean;
  verdict: string;
  units: [name: string, share: number | null, isLimiter: boolean][];
  figures: [label: string, text: string][];
  advice: Advice[];
  point: Point | null;
  samples: { count: number; lines: HotSpot[]; instructions: HotSpot[] } | null;
}

interface Advice {
  title: string;
  evidence: string;
  lines: string[];
  advice: string;
  assumption: string | null;
}

type Point = [flopsPerByte: number, flopsPerSecond: number, mainType: string];
type HotSpot = [samples: number, instruction: string, line: string, states: string];

/** Rates are for each second. */
interface Roofline {
  name: string;
  source: string;
  memory: number | null;
  compute: [type: string, flops: number][];
}

interface Comparison {
  verdict: string;
  headline: string;
  simulated: boolean;
  complete: boolean;
  circumstances: string[];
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
  /** Of the time of all kernels. */
  share: number;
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
  /** Null if the host's activity was recorded. */
  hostNotice: string | null;
}

interface Track {
  process: number;
  /** The name of that process. Empty if it is the only one. */
  group: string;
  name: string;
  /** Null unless it holds kernels. */
  gpu: string | null;
  kind: "kernels" | "copies" | "calls" | "markers";
  /** In base64. */
  lanes: string[];
}
