"""A user's script for models.py: compiles one pretrained model, and calls or trains it.

Usage: pretrained.py MODEL float32|bfloat16|train
"""

import sys

import torch
import transformers


def tokens():
    return torch.randint(1000, 5000, (2, 9))


def distilbert():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, n_layers=2)
    return model, {"input_ids": tokens()}


def distilgpt2():
    return transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), {"input_ids": tokens()}


def resnet():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    return model, {"pixel_values": torch.randn(2, 3, 224, 224)}


def vit():
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return model, {"pixel_values": torch.randn(1, 3, 224, 224)}


def whisper():
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    return model, {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens()[:1]}


def train(model, inputs):
    compiled, optimizer = torch.compile(model.train()), torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(3):
        optimizer.zero_grad()
        compiled(**inputs).logits.flatten(0, -2).log_softmax(-1)[:, 0].mean().neg().backward()
        optimizer.step()


def main(name, mode):
    torch.manual_seed(0)
    model, inputs = {f.__name__: f for f in (distilbert, distilgpt2, resnet, vit, whisper)}[name]()
    if mode == "train":
        train(model, inputs)
        return
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=mode == "bfloat16"):
        torch.compile(model.eval())(**inputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
