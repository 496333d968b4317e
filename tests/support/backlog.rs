//! Many cards at once, and a CLI that is quick enough for them.

use serde_json::json;

use super::{Board, Org, World, emit, fake_claude};

impl Org {
    /// A card that names its repository itself. Returns its id.
    pub fn add_plain(&self, number: usize, status: &str, blocker: Option<&str>) -> String {
        let (title, blockers) = (format!("Card {number}"), Vec::from_iter(blocker));
        if self.board() == Board::Notion {
            let cells = json!({"Name": title, "Status": status, "Priority": number, "Repos": ["site"], "Blocked by": blockers});
            return self.notion().add_row(&self.notion().tasks, cells);
        }
        let (id, blockers) = (format!("card-{number}"), json!(blockers));
        let front = format!(
            "title: {title}\nstatus: {status}\npriority: {number}\nrepos: [site]\nblocked_by: {blockers}"
        );
        super::files::replace_file(&self.task_file(&id), &format!("---\n{front}\n---\nDo it.\n"));
        id
    }

    /// So many Ready cards. `free` of them, evenly spread, can start; each other one has its own blocker in Review.
    pub fn add_backlog(&self, ready: usize, free: usize) {
        for number in 1..=ready {
            let is_free = number.is_multiple_of(ready / free);
            let blocker = (!is_free).then(|| self.add_plain(ready + number, "Review", None));
            self.add_plain(number, "Ready", blocker.as_deref());
        }
    }
}

impl World {
    /// Every session ends at once, with a price and no journal entry.
    pub fn use_instant_claude(&mut self) -> &mut World {
        let work = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": "Done."}]}});
        let result = json!({"type": "result", "subtype": "success", "num_turns": 1, "result": "Done.", "total_cost_usd": 0.01});
        self.use_claude(&fake_claude(&format!("{}; {}", emit(&work), emit(&result))))
    }

    /// Without starting a process.
    pub fn finished_runs(&self) -> usize {
        let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
        let sql =
            "SELECT coalesce(max(seq), 0) - (SELECT count(*) FROM runs WHERE outcome IS NULL) FROM runs";
        let db = rusqlite::Connection::open_with_flags(self.state_dir().join("state.db"), flags);
        db.and_then(|db| db.query_row(sql, [], |row| row.get::<_, u32>(0))).unwrap_or(0) as usize
    }
}
