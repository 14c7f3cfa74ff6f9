"""Drives vLLM's own manager with the `conversation` policy. It runs in the engine's Python."""

import itertools
import random

from vllm.v1.kv_offload.base import LookupResult, ReqContext, make_offload_key
from vllm.v1.kv_offload.cpu.manager import CPUOffloadingManager

from inference.engine.conversation_cache import ConversationCache

_names = itertools.count()


def fresh(count):
    return [make_offload_key(next(_names).to_bytes(32), 0) for _ in range(count)]


def manager_of(blocks):
    manager = CPUOffloadingManager(blocks)
    manager._policy = ConversationCache(blocks, 128)
    return manager


def context_of(keys, name="request"):
    context = ReqContext(name)
    for place, key in enumerate(keys, 1):
        context.set_offload_key_position(key, place * 128)
    return context


def held(manager, keys):
    return [key for key in keys if manager.lookup(key, None) is LookupResult.HIT]


def serve(manager, keys):
    """Stores in steps and ends as a pod does. Returns how many blocks were held before."""
    context, found = context_of(keys), held(manager, keys)
    assert found == keys[: len(found)]
    manager.prepare_load(found, context)
    manager.complete_load(found, context)
    for start in range(len(found), len(keys), 4):
        prepared = manager.prepare_store(keys[start : start + 4], context)
        manager.complete_store(prepared.keys_to_store, context)
    manager.on_request_finished(context)
    manager.touch(keys, context)
    assert held(manager, keys) == keys
    return len(found)


def chats_outlast_single_prompts():
    found = []
    for manager in (CPUOffloadingManager(400), manager_of(400)):
        chance, chats, hits = random.Random(0), [fresh(4) for _ in range(20)], 0
        for _ in range(2000):
            if chance.random() < 0.75:
                serve(manager, fresh(20))
            else:
                chat = chats.pop(0) + fresh(1)
                chats.append(chat if len(chat) < 15 else fresh(4))
                hits += serve(manager, chat)
        found.append(hits)
    assert found[1] > max(3000, 5 * found[0]), found


def blocks_being_read_or_written_stay_with_their_heads():
    manager, read, written, later = manager_of(8), fresh(4), fresh(4), fresh(2)
    serve(manager, read)
    reader, writer, waiter = context_of(read), context_of(written), context_of(later)
    manager.prepare_load(read[-1:], reader)
    manager.prepare_store(written, writer)
    assert manager.prepare_store(later, waiter) is None
    assert held(manager, read) == read
    manager.complete_load(read[-1:], reader)
    assert manager.prepare_store(later, waiter).evicted_keys == [read[3], read[2]]


def a_failed_store_and_a_reset_free_their_room():
    manager, failed = manager_of(4), fresh(4)
    context = context_of(failed)
    manager.prepare_store(failed, context)
    manager.complete_store(failed, context, success=False)
    manager.on_request_finished(context)
    assert serve(manager, failed) == 0
    manager.reset_cache()
    assert serve(manager, failed) == 0
    serve(manager, fresh(4))
    assert not held(manager, failed)


def handed_over_blocks_go_coldest_first():
    manager, handed = manager_of(3000), fresh(3000)
    context = context_of(handed, "hand-off-1")
    manager.prepare_store(handed, context)
    manager.complete_store(handed, context)
    manager.touch(handed, context)
    manager.on_request_finished(context)
    serve(manager, handed[-10:-5])
    serve(manager, fresh(100))
    assert held(manager, handed) == handed[:-105] + handed[-10:-5]


if __name__ == "__main__":
    chats_outlast_single_prompts()
    blocks_being_read_or_written_stay_with_their_heads()
    a_failed_store_and_a_reset_free_their_room()
    handed_over_blocks_go_coldest_first()
