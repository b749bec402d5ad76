"""A two-agent AutoGen conversation, recorded turn by turn.

pip install "autogen-agentchat<0.3"
export OPENAI_API_KEY=...       # and OPENAI_BASE_URL and MODEL, for any compatible endpoint
python examples/two_agents.py
otel-agent show last --turns
"""

import os

from autogen import Agent, ConversableAgent, register_function

import otel_agent
from otel_agent import trace_step

os.environ.setdefault("AUTOGEN_USE_DOCKER", "0")
MODEL = {"model": os.environ.get("MODEL", "gpt-4o-mini"), "cache_seed": None}


@trace_step(kind="tool")
def get_weather(city: str) -> str:
    return f"80% chance of rain in {city}"


def record_turn(recipient, messages, sender, config):
    otel_agent.turn(sender, recipient, messages[-1])
    return False, None  # not a reply, so the agent goes on to make its own


@trace_step(kind="agent")
def plan_a_picnic(question: str) -> str:
    traveller = ConversableAgent("traveller", llm_config=False, human_input_mode="NEVER")
    planner = ConversableAgent("planner", llm_config=MODEL, human_input_mode="NEVER")
    register_function(get_weather, caller=planner, executor=traveller, description="Tomorrow's weather.")
    planner.client.create = trace_step("ask", kind="model")(planner.client.create)
    for agent in (traveller, planner):
        agent.register_reply([Agent, None], record_turn)
    chat = traveller.initiate_chat(planner, message=question, max_turns=2, silent=True)
    otel_agent.turn(planner, traveller, chat.chat_history[-1])  # nobody replies to the last message
    return chat.summary


if __name__ == "__main__":
    print(plan_a_picnic("Is tomorrow a good day for a picnic in Taipei?"))
