# job.yaml, for OpenTofu. KUBE_CONFIG_PATH names the cluster.
terraform {
  required_providers {
    kubernetes = {
      source  = "hashicorp/kubernetes"
      version = ">= 2.38"
    }
  }
}

resource "kubernetes_network_policy_v1" "untrusted_deny_all" {
  metadata {
    name      = "untrusted-deny-all"
    namespace = "default"
  }
  spec {
    pod_selector {
      match_labels = { trust = "none" }
    }
    policy_types = ["Ingress", "Egress"]
  }
}

resource "kubernetes_job_v1" "untrusted" {
  depends_on = [kubernetes_network_policy_v1.untrusted_deny_all]

  metadata {
    name      = "untrusted"
    namespace = "default"
  }
  spec {
    active_deadline_seconds    = 600
    backoff_limit              = 0
    ttl_seconds_after_finished = 3600
    template {
      metadata {
        labels = { trust = "none" }
      }
      spec {
        runtime_class_name              = "vmm"
        restart_policy                  = "Never"
        automount_service_account_token = false
        enable_service_links            = false
        container {
          name        = "task"
          image       = "busybox:1.37"
          command     = ["sh", "-c", "uname -r; echo done >/dev/termination-log"]
          working_dir = "/work"
          resources {
            limits = { cpu = "500m", memory = "256Mi" }
          }
          volume_mount {
            name       = "work"
            mount_path = "/work"
          }
        }
        volume {
          name = "work"
          empty_dir {}
        }
      }
    }
  }

  timeouts {
    create = "11m"
  }
}
