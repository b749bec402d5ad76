"""Home-made step logs, as a beginner's agent writes them."""

import json
from datetime import datetime, timedelta


class StepLog:
    """One session. Each event comes `after` seconds after the last."""

    def __init__(self, session="c7d1", start="2026-10-01T09:15:32"):
        self.events = []
        self._session, self._start, self._elapsed = session, datetime.fromisoformat(start), 0

    def add(self, type, after=0.01, **fields):
        self._elapsed += after if self.events else 0
        at = (self._start + timedelta(seconds=self._elapsed)).isoformat(timespec="seconds")
        stamp = {"step": len(self.events) + 1, "at": at, "elapsed": round(self._elapsed, 2)}
        self.events.append({"session": self._session, **stamp, "type": type, **fields})
        return self

    def ask(self, text="臺北今天要帶傘嗎？"):
        return self.add("user_input", text=text)

    def model(self, text="", usage=(820, 65), model="gpt-4o-mini", messages=None):
        self.add("model_call", model=model, messages=messages or len(self.events), tools=["get_weather"])
        reason = "end_turn" if text else "tool_use"
        tokens = {"input": usage[0], "output": usage[1]}
        return self.add("model_response", after=1.5, stop_reason=reason, text=text, usage=tokens)

    def tool(self, tool="get_weather", content="rain", ok=True, **arguments):
        self.add("tool_call", tool=tool, arguments=arguments)
        return self.add("tool_result", after=0.83, tool=tool, ok=ok, content=content, duration=0.83)

    def answer(self, text="要，今天會下雨。"):
        return self.add("final_answer", text=text)

    def healthy(self):
        return self.ask().model().tool(city="臺北市").model("要，今天會下雨。", (910, 20)).answer()

    def looping(self, times=25):
        self.ask("Summarise notes.txt")
        for _ in range(times):
            self.model().tool("read_file", "No such file: notes.txt", ok=False, path="notes.txt")
        return self.model("I could not read it.").answer("I could not read it.")


def write_log(path, *parts):
    """Each part is a StepLog or a list of events."""
    events = [event for part in parts for event in getattr(part, "events", part)]
    path.write_text("".join(json.dumps(e, ensure_ascii=False) + "\n" for e in events), encoding="utf-8")
    return path
