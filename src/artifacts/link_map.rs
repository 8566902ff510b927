//! Reads the map that GNU ld, gold, lld, mold or wasm-ld writes for `-Map`.

use std::ops::Range;

use foldhash::HashMap;

/// Where the linker put one section of one input.
#[derive(Debug, PartialEq, Eq)]
pub struct Placement<'m> {
    pub output: &'m str,
    pub address: u64,
    pub size: u64,
    /// An index into `LinkMap::files`.
    pub file: u32,
    pub name: &'m str,
    /// The lines of the map between this placement's line and that of the next input section.
    pub listing: &'m str,
}

#[derive(Default)]
pub struct LinkMap<'m> {
    /// The inputs as the linker spells them, such as `libc.a(printf.o)`.
    pub files: Vec<&'m str>,
    pub placements: Vec<Placement<'m>>,
    /// GNU ld or gold wrote the map.
    pub is_from_gnu: bool,
    positions: HashMap<&'m str, u32>,
    /// The listing of the last placement still runs to the end of the map.
    is_listing_open: bool,
}

/// The next word, and what follows it.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(' ');
    text.split_at(text.find(' ').unwrap_or(text.len()))
}

/// Each line of `text`, paired with all the text after that line.
fn lines(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let line = text.split_inclusive('\n').next()?;
        text = &text[line.len()..];
        Some((line.trim_end_matches(['\r', '\n']), text))
    })
}

/// The symbols in a placement's listing, as the linker has demangled them. Some text that is not a
/// symbol comes with them.
pub fn listed_symbols(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().filter_map(|line| Some(line.rsplit_once("  ")?.1))
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()
}

impl<'m> LinkMap<'m> {
    pub fn parse(text: &'m str) -> Self {
        let mut map = Self::default();
        let header: Vec<_> = text.lines().next().unwrap_or_default().split_whitespace().collect();
        match header[..] {
            ["VMA", "LMA", "Size", "Align", ..] => map.read_table(text, 4, 2, hex),
            ["VMA", "Size", "Align", ..] => map.read_table(text, 3, 1, |size| size.parse().ok()),
            ["Addr", "Off", "Size", ..] => map.read_table(text, 3, 2, hex),
            _ => map.read_listing(text),
        }
        map
    }

    /// Adds a placement. `listing` is all of the map after the placement's line.
    fn add(
        &mut self,
        output: &'m str,
        range: Range<u64>,
        file: &'m str,
        name: &'m str,
        listing: &'m str,
    ) {
        if std::mem::take(&mut self.is_listing_open)
            && let Some(last) = self.placements.last_mut()
        {
            last.listing = &last.listing[..last.listing.len() - listing.len()];
        }
        if range.is_empty() {
            return;
        }
        let file = *self.positions.entry(file).or_insert_with(|| {
            self.files.push(file);
            self.files.len() as u32 - 1
        });
        let (address, size) = (range.start, range.end - range.start);
        self.placements.push(Placement { output, address, size, file, name, listing });
        self.is_listing_open = true;
    }

    /// Reads a map whose lines start with columns of numbers. The indentation of the rest says
    /// whether it is an output section, an input section or a symbol.
    fn read_table(
        &mut self,
        text: &'m str,
        columns: usize,
        size_column: usize,
        parse_size: fn(&str) -> Option<u64>,
    ) {
        let mut output = "";
        for (mut line, following) in lines(text).skip(1) {
            let mut numbers = [""; 4];
            numbers[..columns].iter_mut().for_each(|number| (*number, line) = word(line));
            let entry = line.trim_start_matches(' ');
            match line.len() - entry.len() {
                ..4 => output = entry,
                4..13 => {
                    let input = entry.strip_suffix(')').and_then(|entry| entry.rsplit_once(":("));
                    if let (Some((file, name)), Some(size)) =
                        (input, parse_size(numbers[size_column]))
                    {
                        // Wasm's functions have no address.
                        let address = hex(numbers[0]).unwrap_or(0);
                        self.add(
                            output,
                            address..address.wrapping_add(size),
                            file,
                            name,
                            following,
                        );
                    }
                }
                _ => {}
            }
        }
    }

    /// Reads GNU's form of map. Its headings may be translated, so they are not recognized: they
    /// pass for output sections that the file does not have.
    fn read_listing(&mut self, text: &'m str) {
        self.is_from_gnu = true;
        // A long name has a line of its own.
        let (mut output, mut long_name) = ("", None);
        for (line, following) in lines(text) {
            let (name, rest) =
                match (line.len() - line.trim_start_matches(' ').len(), long_name.take()) {
                    (0, _) => {
                        output = if line.is_empty() { output } else { word(line).0 };
                        continue;
                    }
                    (1, _) => word(line),
                    (_, Some(name)) => (name, line),
                    _ => continue,
                };
            long_name = rest.is_empty().then_some(name);
            let (address, rest) = word(rest);
            let (size, file) = word(rest);
            let number = |word: &str| word.strip_prefix("0x").and_then(hex);
            if let (Some(address), Some(size)) = (number(address), number(size))
                && !name.starts_with('*')
                && !file.trim().is_empty()
            {
                self.add(output, address..address.wrapping_add(size), file.trim(), name, following);
            }
        }
    }
}

/// Splits a name such as `libc.a(printf.o)` into the archive and the member. Either may have
/// parentheses of its own.
pub fn split_member(file: &str) -> (&str, Option<&str>) {
    let inner = file.strip_suffix(')').unwrap_or_default();
    let mut splits = inner.match_indices('(').map(|(at, _)| (&inner[..at], &inner[at + 1..]));
    let split = splits.find(|(archive, _)| std::path::Path::new(archive).is_file());
    split.map_or((file, None), |(archive, member)| (archive, Some(member)))
}
