"""The tables of format 2. docs/projects.md says what each holds."""

FORMAT_VERSION = 2

SEGMENT, POINT, REVIEWED, UNSEEN = 1, 2, 3, 4
"""The kinds of item."""

# An id never comes round again, so that undo can put a deleted row back under its own.
_ID = "id INTEGER PRIMARY KEY AUTOINCREMENT"
_OF_RECORDING = "recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE"
_OF_TIER = "tier INTEGER NOT NULL REFERENCES tiers ON DELETE CASCADE"

UNDOABLE_TABLES = {
    "tiers": f"""{_ID}, name TEXT NOT NULL UNIQUE, subject TEXT NOT NULL DEFAULT '',
        category TEXT NOT NULL DEFAULT ''""",
    "labels": f"""{_ID}, name TEXT NOT NULL, colour TEXT NOT NULL, key TEXT NOT NULL,
        background INTEGER NOT NULL, hidden INTEGER NOT NULL, merged_into INTEGER,
        definition TEXT NOT NULL DEFAULT '', category TEXT NOT NULL DEFAULT '',
        point INTEGER NOT NULL DEFAULT 0, modifiers TEXT NOT NULL DEFAULT '[]'""",
    "recordings": f"""{_ID}, name TEXT NOT NULL UNIQUE, frames INTEGER NOT NULL,
        start_seconds REAL NOT NULL DEFAULT 0,
        grids TEXT NOT NULL DEFAULT '[]', test INTEGER NOT NULL DEFAULT 0,
        done INTEGER NOT NULL DEFAULT 0, blank_tiers TEXT NOT NULL DEFAULT '[]',
        variables TEXT NOT NULL DEFAULT '{{}}'""",
    "frame_times": f"{_ID}, {_OF_RECORDING} UNIQUE, times TEXT NOT NULL",
    "streams": f"""{_ID}, {_OF_RECORDING}, kind TEXT NOT NULL, place TEXT NOT NULL,
        offset_seconds REAL NOT NULL DEFAULT 0, fingerprint TEXT NOT NULL DEFAULT '',
        details TEXT NOT NULL DEFAULT '{{}}',
        made_from INTEGER REFERENCES streams ON DELETE CASCADE""",
    "tracks": f"""{_ID}, {_OF_RECORDING}, {_OF_TIER}, name TEXT NOT NULL, role TEXT NOT NULL,
        length INTEGER NOT NULL, rank INTEGER NOT NULL, gaps_blank INTEGER NOT NULL,
        origin TEXT NOT NULL, filling TEXT NOT NULL, version INTEGER NOT NULL,
        UNIQUE (recording, name)""",
    "items": f"""{_ID}, track INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
        kind INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL, label INTEGER,
        note TEXT NOT NULL, modifiers TEXT""",
    "first_suggestions": f"""{_ID}, {_OF_RECORDING}, {_OF_TIER}, examples INTEGER NOT NULL,
        length INTEGER NOT NULL, segments TEXT NOT NULL, UNIQUE (recording, tier)""",
    "verdicts": f"""{_ID}, {_OF_RECORDING}, {_OF_TIER},
        label INTEGER NOT NULL REFERENCES labels ON DELETE CASCADE, length INTEGER NOT NULL,
        start INTEGER NOT NULL, stop INTEGER NOT NULL, said TEXT NOT NULL""",
    "imports": f"{_ID}, place TEXT NOT NULL UNIQUE, waiting INTEGER NOT NULL",
}

_OTHER_TABLES = {
    "settings": "key TEXT PRIMARY KEY, value TEXT NOT NULL",
    "summaries": "recording INTEGER PRIMARY KEY, progress REAL NOT NULL DEFAULT 0, doubt REAL",
    "runs": """name TEXT PRIMARY KEY, tier INTEGER NOT NULL, tracks TEXT NOT NULL,
        labels TEXT NOT NULL, imported INTEGER NOT NULL, kept INTEGER NOT NULL""",
    "steps": """number INTEGER PRIMARY KEY AUTOINCREMENT, description TEXT NOT NULL,
        kind TEXT NOT NULL, recording INTEGER, frame INTEGER, undone INTEGER NOT NULL DEFAULT 0""",
    "changes": """id INTEGER PRIMARY KEY, step INTEGER NOT NULL, action TEXT NOT NULL,
        table_name TEXT NOT NULL, row INTEGER NOT NULL, cells TEXT""",
}

TABLES = UNDOABLE_TABLES | _OTHER_TABLES
STATEMENTS = (
    *(f"CREATE TABLE {name} ({columns})" for name, columns in TABLES.items()),
    "CREATE UNIQUE INDEX label_names ON labels (name) WHERE merged_into IS NULL",
    "CREATE INDEX items_in_order ON items (track, kind, start)",
    "CREATE INDEX streams_by_recording ON streams (recording)",
    "CREATE INDEX streams_by_source ON streams (made_from)",
    "CREATE INDEX verdicts_by_recording ON verdicts (recording)",
    "CREATE INDEX changes_by_step ON changes (step)",
    "CREATE INDEX undone_steps ON steps (number) WHERE undone",
    "INSERT INTO tiers (name) VALUES ('')",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
