apiVersion: v2
name: keepwarm
description: A console for serving language models without computing anything twice.
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
