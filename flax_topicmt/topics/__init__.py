"""Labels or a document to tags or a topic vector."""

from flax_topicmt.topics.documents import DocumentEncoder
from flax_topicmt.topics.methods import METHODS, Method, choose_method
from flax_topicmt.topics.topics import NO_TOPIC, Topic, Topics

__all__ = ["METHODS", "NO_TOPIC", "DocumentEncoder", "Method", "Topic", "Topics", "choose_method"]
