//! A part of an open patch file. It stays readable when the file is replaced or removed.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

const CHUNK: usize = 8 << 10;

#[derive(Clone)]
pub struct Section {
    file: Arc<File>,
    pub range: Range<u64>,
}

impl Section {
    pub fn whole(file: File) -> io::Result<Section> {
        Ok(Section { range: 0..file.metadata()?.len(), file: Arc::new(file) })
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn is_same_as(&self, other: &Section) -> io::Result<bool> {
        if self.size() != other.size() {
            return Ok(false);
        }
        let (mut a, mut b) = ([0; CHUNK], [0; CHUNK]);
        for at in (0..self.size()).step_by(CHUNK) {
            let length = (self.size() - at).min(CHUNK as u64) as usize;
            self.file.read_exact_at(&mut a[..length], self.range.start + at)?;
            other.file.read_exact_at(&mut b[..length], other.range.start + at)?;
            if a[..length] != b[..length] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size().min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

/// Reads several sections as one patch.
pub struct Joined(std::vec::IntoIter<Section>);

pub fn join(sections: impl IntoIterator<Item = Section>) -> Joined {
    Joined(Vec::from_iter(sections).into_iter())
}

impl Read for Joined {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(section) = self.0.as_mut_slice().first_mut() {
            match section.read(buffer)? {
                0 if !buffer.is_empty() => drop(self.0.next()),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}
