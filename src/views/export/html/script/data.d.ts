// The data that a page holds. report.rs, units.rs and bytes.rs write a report's, and
// diff/page_data.rs a comparison's. Times are nanoseconds.

type Maybe<T> = T | null | undefined;
type Content = Maybe<Node | string | false> | Content[];
type Attributes = Record<string, Maybe<string | number | boolean> | ((event: never) => unknown)>;

interface Column<Row> {
  title: string;
  /** What the table is sorted by. A column that has no value in any row is left out. */
  value: (row: Row) => Maybe<string | number>;
  show?: (row: Row) => Content;
  isText?: boolean;
  /** A class for its cells. */
  kind?: string;
  hint?: string;
}

interface TableOptions<Row> {
  /** The title of the column that it is sorted by at first, from the highest value down. */
  sortBy?: Maybe<string>;
  /** How many rows it shows at first. */
  page?: number;
  onPick?: (row: Row) => void;
  /** Which rows `onPick` can do something with. Only those look like links. */
  canPick?: (row: Row) => boolean;
  /** How many rows there are, if the page has only some. */
  all?: number;
  /** The text that a search looks in, if that is not the first column. */
  searched?: (row: Row) => string;
  /** For rows that have one order: the heading that each is under. Such a table cannot be sorted. */
  heading?: (row: Row) => string;
}

interface Finding {
  text: string;
  command: string;
}
interface PageData {
  title: string;
  complete: boolean;
  findings: Finding[];
  glossary: Record<string, string>;
}
interface Growth {
  pass: string;
  net: number;
  runs?: number;
}
interface Sizes {
  start: number;
  peak: number;
  end: number;
  change: number;
  percent?: Maybe<number>;
}
interface Bytes {
  bytes: number;
  code: number;
  rodata: number;
  data: number;
  bss: number;
  ram: number;
}
interface ByteRow extends Bytes {
  name: string;
  share: string;
  copies: number;
  pass: Maybe<string>;
  artifact: string;
}
interface ByteTable {
  rows: ByteRow[];
  all: number;
}

interface Leaf {
  name: string;
  bytes: number;
  group?: string;
  symbol?: string;
  generic?: string;
  pass?: Maybe<string>;
  module?: string;
  link?: number;
}

interface Link {
  name: string;
  retained: number;
  is_estimate: boolean;
  parent: Maybe<number>;
  root: Maybe<string>;
}
interface Keeper {
  from: string;
  to: string;
  retained: number;
  estimate: boolean;
}
interface Frame {
  name: string;
  frame: number;
  depth: number;
  dynamic: boolean;
  lower_bound_because: string[];
}
interface Region {
  name: string;
  artifact: string;
  used: number;
  limit: number;
  share: Maybe<number>;
  over: number;
}

interface ByteData {
  total: Bytes;
  place: string;
  by: "crate" | "file";
  groups: ByteTable;
  generics: ByteTable;
  unnamed: ByteTable;
  variables: ByteTable;
  all_symbols: number;
  hint: Maybe<string>;
  colours: string[];
  leaves: Leaf[];
  links: Link[];
  references: Keeper[];
  frames: Frame[];
  all_frames: number;
}

type PhaseKey = "front_end" | "optimizer" | "code_generation" | "link" | "unsplit" | "rest";
type Phases = Partial<Record<PhaseKey, Maybe<number>>>;
interface Compile extends Phases {
  name: string;
  scope: Maybe<string>;
  cpu: number;
  peak_memory: number;
}
interface PassTime {
  pass: string;
  cpu: number;
  samples: Maybe<number>;
}

interface TimeData {
  headline: string;
  about_cores: Maybe<string>;
  phases: Phases;
  subtotals: { lto: number; build_tools: number };
  compiles: Compile[];
  passes: PassTime[];
  critical_path: Maybe<{ steps: { name: string; wall: number }[] }>;
  not_measured: string[];
}

interface SlowRun extends PassTime {
  module: string;
  functions: string[];
  instructions: Maybe<number>;
  grown_by: Maybe<Growth>;
}

/** The size after one pass run. Only a function's steps have the fields from `blocks` on. */
interface Step {
  number: number;
  pass: string;
  stage: string;
  size: number;
  growth: number;
  blocks?: number;
  cpu?: Maybe<number>;
  opcodes?: string;
  moved?: string;
  callees?: string;
}

interface PassTotals {
  name: string;
  added: number;
  removed: number;
  net: number;
  lasting: number;
  moved: number;
  cpu: Maybe<number>;
  runs: number;
  unchanged: Maybe<number>;
}

interface Generic {
  name: string;
  instances: number;
  start: number;
  end: number;
  change: number;
  blame: Maybe<Growth>;
}

/** The lists are missing if the page had no room for them. */
interface Totals extends Sizes {
  name?: string;
  ends_before_lto: boolean;
  runs: number;
  cpu: Maybe<number>;
  unchanged: Maybe<number>;
  grower: Maybe<Growth>;
  passes?: number[][];
  stages?: number[][];
  generics?: Generic[];
  all_generics?: number;
}

interface LostVariable {
  count: number;
  variable: string;
  location: string;
  pass: string;
  loss: string;
}

interface FunctionData extends Sizes {
  name: string;
  symbol: string;
  linked_symbol?: string;
  module: string;
  generic?: string;
  fate?: "shipped" | "inlined" | "dropped";
  bytes?: number;
  moved_in: number;
  cpu?: number;
  blame?: Growth;
  moved_code_grown_by?: Growth;
  callees?: { name: string; added: number }[];
  lost?: LostVariable[];
  passes: number[][];
  timeline?: number[][];
}

interface ModuleData extends Sizes {
  name: string;
  scope: string;
  cpu: Maybe<number>;
  runs: number;
  curve: number[][];
}

interface Unit {
  unit: string;
  whole: Totals;
  scopes: Totals[];
  functions: FunctionData[];
  all_functions: number;
  modules: ModuleData[];
  merged_loop_passes: boolean;
  linking: string;
}

interface Scope {
  name: string;
  is_compiled: boolean;
  bytes: Maybe<Bytes>;
  phases: Maybe<Phases>;
}
type CounterRow = Maybe<string | number>[];
interface CounterTable {
  title: string;
  columns: string[];
  rows: CounterRow[];
  all_rows: number;
}

interface ReportData extends PageData {
  /** The recording, as a word for a shell. */
  input: string;
  flaws: string[];
  regions: Region[];
  scopes: Scope[];
  bytes: Maybe<ByteData>;
  time: Maybe<TimeData>;
  slowest_runs: SlowRun[];
  units: Unit[];
  tables: CounterTable[];
  /** The texts that packed rows give by number. */
  texts: string[];
}

interface Change {
  old: number;
  new: number;
  change: number;
}
interface NamedChange extends Change {
  name: string;
}
interface TotalChange extends Change {
  percent: Maybe<number>;
}
interface PassChange extends Change {
  pass: string;
}
interface ByteChange extends NamedChange {
  old_copies: number;
  new_copies: number;
  cause: Maybe<{ text: string }>;
}

interface FunctionChange extends NamedChange {
  file: string;
  status: string;
  old_instances: number;
  new_instances: number;
  blame: PassChange;
  moved_code_changed_by: Maybe<PassChange>;
}

interface UnitChange {
  unit: string;
  old: Sizes;
  new: Sizes;
  change: number;
  percent: Maybe<number>;
  passes: PassChange[];
  functions: FunctionChange[];
  generics: FunctionChange[];
}

interface ByteChanges extends TotalChange {
  by: "crate" | "file";
  artifacts: ByteChange[];
  groups: ByteChange[];
  generics: ByteChange[];
  symbols: ByteChange[];
}

interface TimeChange {
  name: string;
  old: number;
  new: number;
}
interface RegionChange {
  name: string;
  artifact: string;
  old: Maybe<Region>;
  new: Maybe<Region>;
}
type Gate = Maybe<{ failures: string[] }>;

interface ComparisonData extends PageData {
  /** How many rows each list has at most. */
  top: number;
  inputs: { lines: string[] };
  causes?: { change: number; text: string }[];
  same_size_changes?: { name: string; bytes: number }[];
  optimizations?: { text: string }[];
  bytes: Maybe<ByteChanges>;
  ram?: TotalChange & { variables: NamedChange[] };
  file?: TotalChange & { text: Maybe<string> };
  frames?: NamedChange[];
  regions?: RegionChange[];
  region_verdicts?: string[];
  time?: { phases: TimeChange[]; compiles: TimeChange[] };
  units: UnitChange[];
  units_only_in_old: string[];
  units_only_in_new: string[];
  gate: Gate;
  byte_gate: Gate;
  ram_gate: Gate;
  stack_gate: Gate;
  change_gate: Gate;
}
